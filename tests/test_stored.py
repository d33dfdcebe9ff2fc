"""What a released version stored must open whole. The files in stored/ are never made again."""

import shutil
from pathlib import Path

import numpy as np

from harness import report
from harness.embeddings.cache import EmbeddingCache, text_key

STORED = Path(__file__).parent / "stored" / "format-1"


def test_a_ledger_and_manifest_of_format_1_give_the_results_that_they_gave(tmp_path):
    shutil.copytree(STORED / "runs", tmp_path / "runs")
    assert report.main([str(STORED / "sweep.yaml"), "--workdir", str(tmp_path)]) == 0
    for name in ("results.csv", "winners.yaml"):
        assert (tmp_path / "reports/stored" / name).read_text() == (STORED / name).read_text()
    assert (tmp_path / "reports/stored/figures/tsne-1.png").exists()


def test_a_cache_of_format_1_opens(own_cache):
    shutil.copytree(STORED / "cache", own_cache)
    [folder] = own_cache.glob("embeddings-1/*")
    cache = EmbeddingCache(*folder.name.split("-"))
    vectors = cache.gather([text_key("7"), text_key("an outlined 7"), text_key("1")])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > vectors[2] @ vectors[1]
