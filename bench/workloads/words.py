"""Dictionaries, regular expressions and a sort with a callback, with only what python3-minimal has."""

import re

count: dict[str, int] = {}
for n in range(30000):
    found = re.match(r"(\w+) and \d+\.\d+$", f"word{n * 7919 % 5003:x} and {n / 7:.2f}")
    if found:
        count[found[1]] = count.get(found[1], 0) + 1
print(sorted(count, key=lambda word: (-count[word], word))[0])
