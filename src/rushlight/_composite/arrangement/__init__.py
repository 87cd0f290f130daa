"""Operations that index, join and rearrange written in Python."""
