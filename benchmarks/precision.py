"""Measure the accuracy lost to bfloat16, from one sweep's results.csv in each precision.

    python -m benchmarks.precision FLOAT32.csv BFLOAT16.csv

The results are paired by seed.
"""

import argparse

import pandas as pd

PAIRED_BY = ["dataset", "backbone", "sources", "target", "method", "setting", "seed", "domain"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2)
    full, half = (pd.read_csv(path) for path in parser.parse_args().files)
    pairs = full.merge(half, on=PAIRED_BY).query("domain == target")
    pairs["difference"] = pairs.accuracy_y - pairs.accuracy_x
    pairs["absolute"] = pairs.difference.abs()
    table = pairs.groupby("method")[["difference", "absolute"]].mean()
    table.loc["all"] = pairs[["difference", "absolute"]].mean()
    print(f"bfloat16 − float32 on the target, in points: means over {len(pairs)} pairs")
    print(table.round(2))


if __name__ == "__main__":
    main()
