"""The leaderboard's differences, which are computed from parts that ran as separate sweeps."""

from sweeping import SHORT, run_in_process, write_sweep

from benchmarks.differences import differences
from harness.store.workdir import Workdir

SCENARIOS = {
    target: {"sources": ["handwritten", "printed"], "target": target}
    for target in ("outlined", "coloured")
}


def test_parts_give_the_intervals_of_one_sweep_of_them_all(tmp_path):
    methods = {"gda": {}, "linear_probe": {}, "landa": SHORT, "text_kernel": {}}

    def run(name, scenarios, **keys):
        path = write_sweep(tmp_path, name=name, scenarios=scenarios, methods=methods, **keys)
        return run_in_process(path, "trials=1").findings.gains["default"].rivals

    for name, scenario in SCENARIOS.items():
        run(name, [scenario], main_comparisons=["linear_probe"])
    table = differences(Workdir(tmp_path), list(SCENARIOS))
    for subject, main in (("landa", ["linear_probe"]), ("text_kernel", [])):
        whole = run("whole", list(SCENARIOS.values()), compare=subject, main_comparisons=main)
        own = table[(table.dataset == "all") & (table.method == subject)]
        assert len(whole) == 3
        assert {row.against: (row.low, row.high) for row in own.itertuples()} == {
            one.rival.label: (one.overall.low, one.overall.high) for one in whole
        }
