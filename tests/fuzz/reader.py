"""Turns a fuzzer's bytes into choices."""


class Reader:
    """Past the end of the data every byte is zero, which picks first items and takes no chances."""

    def __init__(self, data):
        self.data, self.position = data, 0

    def take(self, count):
        """The next `count` bytes, or as many as are left."""
        start, self.position = self.position, self.position + count
        return self.data[start : self.position]

    def rest(self):
        return self.take(len(self.data))

    def is_spent(self):
        return self.position >= len(self.data)

    def below(self, bound):
        return int.from_bytes(self.take(((bound - 1).bit_length() + 7) // 8), "little") % bound

    def between(self, least, most):
        return least + self.below(most - least + 1)

    def pick(self, choices):
        return choices[self.below(len(choices))]

    def chance(self, probability):
        return self.below(256) >= 256 * (1 - probability)

    def sample(self, choices, count):
        left = list(choices)
        return [left.pop(self.below(len(left))) for _ in range(count)]
