from nbviz.cli import main

main(prog_name="nbviz")
