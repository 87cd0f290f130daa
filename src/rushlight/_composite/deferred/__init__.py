"""Operations that `_deferred` loads on their first call."""
