"""JAX: jaxprs, and functions and models called with example arguments."""

from nbviz.formats.format import Framework

FRAMEWORK = Framework("jax", "nbviz.formats.jax.reader", oldest=(0, 7))
