"""How the modules of the package are found and run. Nothing here imports the rest of it."""
