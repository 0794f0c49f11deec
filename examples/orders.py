"""Something to profile in Python: finds the customers who ordered more than once."""

import json
import zlib


def load_orders() -> list[dict[str, int]]:
    text = json.dumps([{"customer": n * n % 9001, "price": n % 50} for n in range(12000)])
    orders: list[dict[str, int]] = json.loads(text)
    return orders


def find_regulars(orders: list[dict[str, int]]) -> set[int]:
    seen: list[int] = []
    regulars = set()
    for order in orders:
        if order["customer"] in seen:
            regulars.add(order["customer"])
        else:
            seen.append(order["customer"])
    return regulars


def archive(orders: list[dict[str, int]]) -> bytes:
    return zlib.compress(json.dumps(orders).encode(), 9)


def main() -> None:
    orders = load_orders()
    print(len(find_regulars(orders)), "regular customers;", len(archive(orders)), "bytes archived")


main()
