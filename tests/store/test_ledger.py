import math

import pytest

from harness.errors import InputError
from harness.store.checksums import with_checksum
from harness.store.ledger import Ledger, Result, Suggestion


def result(key, **fields):
    return Result(key=key, started=1, seconds=2, **fields)


def test_records_round_trip_exactly(tmp_path):
    records = [
        result("a", accuracy={"é\n": 100 / 3}, curves={"loss": [math.inf, 0.1]}),
        Suggestion(
            key="b", sampled={"lr": 1e-7, "epochs": 3, "pooled": True, "steps": [1]}, job="a"
        ),
    ]
    for record in records:
        Ledger(tmp_path / "ledger.jsonl").add(record)
    again = Ledger(tmp_path / "ledger.jsonl")
    assert [again.results["a"], again.suggestions["b"]] == records


def test_truncating_the_last_record_loses_only_that_record(tmp_path):
    ledger = Ledger(path := tmp_path / "ledger.jsonl")
    ledger.add(result("a"))
    first = path.stat().st_size
    ledger.add(result("b", error="é"))
    whole = path.read_bytes()
    for length in range(first, len(whole) - 1):
        path.write_bytes(whole[:length])
        Ledger(path).add(result("c"))
        assert list(Ledger(path).results) == ["a", "c"]


def test_two_writers_see_each_other_and_agree_on_the_first_record(tmp_path):
    one, other = Ledger(tmp_path / "ledger.jsonl"), Ledger(tmp_path / "ledger.jsonl")
    one.add(result("a", accuracy={"first": 1}))
    other.add(result("a", accuracy={"second": 1}))
    one.add(result("b"))
    assert other.results["a"].accuracy == one.results["a"].accuracy == {"first": 1}


def test_only_a_failed_or_withdrawn_result_is_replaced(tmp_path):
    def kept_after(record):
        Ledger(tmp_path / "ledger.jsonl").add(record)
        return Ledger(tmp_path / "ledger.jsonl").results.get("a")

    first, second = (result("a", accuracy={name: 1}) for name in ("first", "second"))
    records = [result("a", error="disk"), first, second]
    assert list(map(kept_after, records)) == [records[0], first, first]

    withdrawal = '{"format":2,"kind":"withdrawal","keys":["a"],"started":{}}'
    with (tmp_path / "ledger.jsonl").open("ab") as file:
        file.write(with_checksum(withdrawal) + b"\n")
    assert not Ledger(tmp_path / "ledger.jsonl").results
    assert kept_after(second) == second


def test_a_newer_format_is_refused_not_skipped(tmp_path):
    (path := tmp_path / "ledger.jsonl").write_text('{"format": 99}\n')
    with pytest.raises(InputError, match="format 99, from a newer landa"):
        Ledger(path)
