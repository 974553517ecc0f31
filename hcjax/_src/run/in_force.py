"""The values that training gave to the settings that were left open."""

from typing import Any

import flax.linen as nn

from hcjax._src.problem.parts import Parts
from hcjax._src.problem.problem import Problem
from hcjax._src.problem.settings import Settings
from hcjax._src.problem.stage import Staged
from hcjax._src.run import assembly
from hcjax._src.run.assembly import Plan, Workload


def in_force(problem: Problem, workload: Workload) -> dict[str, Any]:
    """By name, values that give the same model under any later defaults.

    There is none where one flag can't say it, as where the roles' optimisers differ.
    """
    s, parts = problem.settings, assembly.parts_of(problem)
    found = (
        problem.usual
        | _of_search(problem, parts)
        | _of_training(problem, parts, workload)
    )
    if isinstance(problem, Staged) and problem.stage.encoder:
        found["pretrained_layers"] = "{}-{}".format(*problem.stage.encoder.layers)
    idle = s.changed(strategy=s.strategy_name).idle()
    left_open = [name for name, value in vars(s).items() if value is None]
    return {
        n: found[n] for n in left_open if found.get(n) is not None and n not in idle
    }


def _of_search(problem: Problem, parts: Parts) -> dict[str, Any]:
    """An algorithm's name says who rolls in and out, so that is not repeated."""
    s = problem.settings
    if parts.baseline:
        return {"width": problem.usual["states"] if s.algorithm == "cascades" else None}
    algorithm = assembly.algorithm_of(problem, parts)
    flips = vars(s).get("space") == "flipbit"
    return {
        "rounds": algorithm.rounds if algorithm.update == "mixture" else None,
        "policy_beam": algorithm.beam_width if s.learns_by_beam else None,
        "roll_out_horizon": algorithm.horizon,
        "time_steps": algorithm.time_steps,
        "actions": algorithm.actions,
        "opinions": ",".join(assembly.opinions_of(problem, parts) or ["none"]),
        "strategy": s.strategy_name,
        "width": None if flips else assembly.width_of(problem, parts),
        "shortlist": parts.shortlist if s.algorithm == "hc_search" else None,
    }


def _of_training(problem: Problem, parts: Parts, workload: Workload) -> dict[str, Any]:
    """Each value is kept if stating it changes the plan of no role."""
    s, roles = problem.settings, ["policy"]
    if s.ranks(problem.usual):
        roles += ["heuristic", "cost"]
    names = assembly.opinions_of(problem, parts) or []
    if any(isinstance(parts.opinions.get(name), nn.Module) for name in names):
        roles.append("opinion")

    def plans(settings: Settings) -> list[Plan]:
        return [assembly.plan_of(settings, parts, role, workload) for role in roles]

    policy, cost = (assembly.plan_of(s, parts, r, workload) for r in ("policy", "cost"))
    values = {
        "optimizer": policy.optimizer,
        "ranker_learning_rate": cost.learning_rate,
        "learning_rate": policy.learning_rate,
        "ranker_epochs": cost.epochs,
        "epochs": policy.epochs,
        "rank_loss": policy.loss,
        "cost_loss": cost.loss,
        "batch_tokens": max(
            round(policy.batch_size * workload.units / workload.rows), 1
        ),
    }
    found: dict[str, Any] = {}
    for name, value in values.items():
        if plans(s.changed(**found, **{name: value})) == plans(s):
            found[name] = value
    return found
