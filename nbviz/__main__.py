from nbviz.hosts.cli import main

main(prog_name="nbviz")
