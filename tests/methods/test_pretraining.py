from tests.running import recipe_file, run

NODES = {
    "cache": {"kind": "cache"},
    "pretrain": {"kind": "pretrain", "parents": ["cache"]},
    "trained": {"kind": "retrieval", "parents": ["pretrain"]},
    "random": {"kind": "retrieval", "parents": ["cache"]},
}


def test_pretraining_on_the_toy_set_beats_random_weights(tmp_path):
    """Its classes differ only in motion. The gain is about 44 points."""
    recipe = recipe_file(tmp_path, NODES, defaults=["scale/toy", "parts/plus"])
    words = ["model.depth=10", "monitor.videos=0", "evaluate_on=validation", "validation_share=0.4"]
    words += ["train.batch=16", "train.micro_batch=16", "train.max_steps=150"]
    results = run(tmp_path / "output", recipe, *words)
    trained, random = (
        results[name]["metrics"]["recall@1"] + results[name]["metrics"]["recall@5"]
        for name in ("trained", "random")
    )
    assert trained > random + 10
