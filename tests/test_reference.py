"""The paper's method on real frames, against a separate float64 implementation's scores."""

import csv

import numpy as np
import pytest

import ardepth
from ardepth.evaluation.frames import load_frames
from ardepth.evaluation.metrics import absrel, nmed
from ardepth.evaluation.patterns import PAPER_PATTERNS, observe


def test_scores_match_the_reference(frames_dir):
    with (frames_dir / "reference.csv").open() as file:
        reference = {(row["frame"], row["model"], row["case"]): row for row in csv.DictReader(file)}
    ratios = []
    for frame in load_frames(frames_dir):
        for model, prior in frame.priors.items():
            truth = frame.depth * (prior.values > 0)
            for pattern in PAPER_PATTERNS:
                row = reference[frame.name, model, pattern]
                sparse, scored = observe(truth, pattern)
                assert np.count_nonzero(sparse) == int(row["anchors"])
                out = ardepth.complete(prior.values, sparse, method="paper")
                assert out.response.inverted == (prior.kind == "disparity")
                misfit = (np.asarray(out.calibrated) - sparse)[sparse > 0]
                ours = {
                    "anchor_rms": np.sqrt(np.mean(misfit**2)),
                    "paper_absrel": absrel(out.depth, truth, scored),
                    "paper_nmed": nmed(out.depth, truth, scored, frame.intrinsics),
                }
                ratios.append([value / float(row[name]) for name, value in ours.items()])
    assert len(ratios) == sum(case in PAPER_PATTERNS for *_, case in reference)
    assert np.mean(np.array(ratios)[:, 0] <= 1.01) >= 0.95
    assert np.exp(np.log(ratios).mean(axis=0))[1:] == pytest.approx(1, abs=0.01)
