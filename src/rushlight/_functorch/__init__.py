"""The private side of the transforms, as far as libraries reach into it."""
