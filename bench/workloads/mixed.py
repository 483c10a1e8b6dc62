"""A few seconds of everyday Python: a web log is made up, parsed, stored, queried, compared and packed."""

import ast
import csv
import difflib
import hashlib
import heapq
import inspect
import io
import json
import pickle
import random
import re
import sqlite3
import statistics
import zlib
from collections import Counter
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from decimal import Decimal

ROUNDS = 16
LINES = 4000
LINE = re.compile(r'(?P<user>\w+) \[(?P<time>[^]]+)\] "GET (?P<page>\S+)" (?P<status>\d+) (?P<size>\d+)')


@dataclass
class Request:
    user: str
    time: str
    page: str
    status: int
    size: int


def make_log(dice: random.Random) -> list[str]:
    start = datetime(2020, 1, 1)
    return [
        f"user{dice.randrange(300)} [{start + timedelta(seconds=dice.randrange(10**7)):%d/%m/%Y %H:%M:%S}] "
        f'"GET /shop/{dice.randrange(40)}/{dice.randrange(25)}" {dice.choice([200, 200, 304, 404])} '
        f"{int(dice.expovariate(1e-4))}"
        for _ in range(LINES)
    ]


def parse(log: list[str]) -> list[Request]:
    requests = []
    for match in filter(None, map(LINE.match, log)):
        time = datetime.strptime(match["time"], "%d/%m/%Y %H:%M:%S").isoformat()
        requests.append(Request(match["user"], time, match["page"], int(match["status"]), int(match["size"])))
    return sorted(requests, key=lambda request: (request.user, request.time))


def query(requests: list[Request]) -> object:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE log (user, time, page, status, size)")
    database.executemany("INSERT INTO log VALUES (:user, :time, :page, :status, :size)", map(asdict, requests))
    return database.execute(
        "SELECT a.page, count(*) FROM log a JOIN log b USING (user) WHERE a.time < b.time GROUP BY 1 ORDER BY 2 DESC"
    ).fetchall()


def summarise(requests: list[Request]) -> object:
    sizes = [request.size for request in requests]
    bill = sum(Decimal(size) * Decimal("0.000013") for size in sizes)
    return Counter(request.page for request in requests), heapq.nlargest(20, sizes), statistics.stdev(sizes), bill


def pack(requests: list[Request]) -> str:
    records = json.loads(json.dumps([vars(request) for request in requests], indent=1))
    text = io.StringIO()
    csv.DictWriter(text, list(records[0])).writerows(pickle.loads(pickle.dumps(records)))
    return hashlib.sha256(zlib.compress(text.getvalue().encode())).hexdigest()


def reformat_a_module() -> int:
    source = inspect.getsource(statistics)
    tree = ast.parse(source)
    compile(tree, "statistics", "exec")
    return len(list(difflib.unified_diff(source.splitlines(), ast.unparse(tree).splitlines())))


def main() -> None:
    dice = random.Random(1)
    for _ in range(ROUNDS):
        requests = parse(make_log(dice))
        query(requests)
        summarise(requests)
        pack(requests)
        reformat_a_module()


if __name__ == "__main__":
    main()
