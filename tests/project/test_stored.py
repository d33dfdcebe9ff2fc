"""What a released version stored must open whole. The files in stored/ are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np

import landa
from harness import predict, report
from harness.embeddings.cache import EmbeddingCache, text_key

STORED = Path(__file__).parents[1] / "stored" / "format-1"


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


def test_models_of_format_1_give_the_probabilities_that_they_gave(digits, capsys):
    models = STORED.with_name("model-format-1")
    for name, expected in json.loads((models / "probabilities.json").read_bytes()).items():
        model = landa.load(models / name)
        np.testing.assert_allclose(model.predict_proba(np.eye(model.d)[:3]), expected, atol=1e-4)
    assert predict.main([str(models / "from_a_sweep"), str(digits / "outlined/7")]) == 0
    assert capsys.readouterr().out.count(",7,") > 10
