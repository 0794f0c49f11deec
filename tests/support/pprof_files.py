"""Writes files in pprof's format with known contents."""


def varint(number):
    number, raw = number % 2**64, b""
    while number > 127:
        number, raw = number >> 7, raw + bytes([number & 127 | 128])
    return raw + bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """The fields from 1 on. A list is a repeated field."""
    lists = [value if isinstance(value, list) else [value] for value in values]
    return b"".join(field(at, each) for at, items in enumerate(lists, 1) for each in items)


class Pprof:
    """Types are given as "NAME/UNIT"."""

    def __init__(self, *types):
        self.strings, self.fields, self.last_id = {"": 0}, [], 0
        for each in types:
            self.add(1, self.type(each))

    def add(self, number, value):
        self.fields.append(field(number, value))
        return self

    def text(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def type(self, text):
        return message(*map(self.text, text.split("/")))

    def item(self, number, *values):
        self.last_id += 7
        self.add(number, message(self.last_id, *values))
        return self.last_id

    def mapping(self, path, start, offset=0):
        return self.item(3, start, start + 2**20, offset, self.text(path))

    def location(self, *names, mapping=0, address=0):
        """The names are from the innermost."""
        functions = [self.item(5, self.text(name), 0, self.text("a.go")) for name in names]
        return self.item(4, mapping, address, [message(each, 12) for each in functions])

    def sample(self, locations, *values, packed=True, **labels):
        """The locations are from the leaf."""
        ids = b"".join(map(varint, locations)) if packed else list(locations)
        labels = [
            message(self.text(key), *([0, value] if isinstance(value, int) else [self.text(value)]))
            for key, value in labels.items()
        ]
        return self.add(2, message(ids, list(values), labels))

    def packed(self):
        return b"".join(self.fields) + b"".join(field(6, each.encode()) for each in self.strings)
