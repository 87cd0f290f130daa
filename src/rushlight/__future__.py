"""Choices of how `Module.to` converts parameters. Rushlight always changes them in place."""


def get_overwrite_module_params_on_conversion() -> bool:
    """False: a parameter stays the same object."""
    return False


def get_swap_module_params_on_conversion() -> bool:
    """False: a parameter's `data` is replaced."""
    return False


def set_overwrite_module_params_on_conversion(value: bool) -> None:
    """Accepts only False."""
    if value:
        raise NotImplementedError("Rushlight converts a module's parameters in place")


def set_swap_module_params_on_conversion(value: bool) -> None:
    """Accepts only False."""
    set_overwrite_module_params_on_conversion(value)
