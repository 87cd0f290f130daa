"""Operations written in Python over other operations, which differentiate themselves."""
