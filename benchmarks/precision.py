"""Compare two results.csv files of one sweep, such as from two precisions or two devices.

    python -m benchmarks.precision FIRST.csv SECOND.csv

The results are paired by seed.
"""

import argparse

import pandas as pd

PAIRED_BY = ["dataset", "backbone", "sources", "target", "method", "setting", "seed", "domain"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2)
    first, second = (pd.read_csv(path) for path in parser.parse_args().files)
    pairs = first.merge(second, on=PAIRED_BY).query("domain == target")
    pairs["difference"] = pairs.accuracy_y - pairs.accuracy_x
    pairs["absolute"] = pairs.difference.abs()
    table = pairs.groupby("method")[["difference", "absolute"]].mean()
    table.loc["all"] = pairs[["difference", "absolute"]].mean()
    print(f"The second − the first on the target, in points: means over {len(pairs)} pairs")
    print(table.round(2))


if __name__ == "__main__":
    main()
