"""Grows a searching node's trials in the graph, and lets the best one stand for it."""

from dataclasses import replace

from csj_ray.errors import UserError, suggestion
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planned
from csj_ray.graph.work import Work


def advance_search(work: Work, works: dict[Node, Work], known: dict[Node, Planned]) -> None:
    """Adds trials to `works` while there is room, and picks the winner after the last."""
    from csj_ray.graph.search import Search  # it imports Ray

    node, config = work.node, work.node.search
    assert config is not None
    search = work.search = work.search or Search(config, node.config.seed)
    for trial in work.trials:
        if trial.result and config.metric not in (metrics := trial.result["metrics"]):
            raise UserError(
                f"Its trials have no metric '{config.metric}'; {suggestion(config.metric, metrics)}"
            )
    while (
        not search.exhausted
        and sum(not trial.is_finished for trial in work.trials) < config.concurrent
    ):
        name = f"{node.name}#{len(work.trials)}"
        if (values := search.suggest(name)) is None:
            break
        trial_node = replace(node, name=name, search=None, stands_for=[])
        works[trial_node] = Work(trial_node, found=values, budget=search.budgets[0], trial_of=work)
        work.trials.append(works[trial_node])
    if not search.exhausted or not all(trial.is_finished for trial in work.trials):
        return

    scored = [trial for trial in work.trials if trial.status == "done"]
    if not scored:
        cause = next(
            (trial.error for trial in work.trials if trial.status == "failed"), "it had none"
        )
        raise UserError(f"None of its trials finished: {cause}")
    best = (max if config.mode == "max" else min)(
        scored, key=lambda t: t.result["metrics"][config.metric]
    )
    work.planned = known[node] = known[best.node]
    work.status, work.result, work.found = "done", best.result, best.found
    work.reused = all(trial.reused for trial in work.trials)


def judge_trial(trial: Work) -> None:
    """Sends a trial that has ended a rung on to the next, or prunes it."""
    search = trial.trial_of.search if trial.trial_of else None
    assert search is not None
    score = trial.result["metrics"].get(search.config.metric) if trial.status == "done" else None
    if budget := search.next_budget(trial.node.name, trial.budget, score):
        trial.status, trial.budget = "waiting", budget
    elif trial.status == "done" and trial.budget < 1:
        trial.status, trial.error = "skipped", f"pruned after {trial.budget:.0%} of its schedule"
