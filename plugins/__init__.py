"""The built-in plugin. It uses the same hooks as any other.

Each hook imports its own modules, so that a command loads only what it uses.
"""

from collections.abc import Callable
from typing import Any

from judgebench import hookimpl

Factories = dict[str, Callable[..., Any]]


@hookimpl
def judgebench_backends() -> Factories:
    from judgebench_plugins.backends.anthropic import AnthropicBackend
    from judgebench_plugins.backends.azure import AzureBackend
    from judgebench_plugins.backends.embedded import EmbeddedBackend
    from judgebench_plugins.backends.hf import TransformersBackend
    from judgebench_plugins.backends.hosted import HostedBackend
    from judgebench_plugins.backends.openai_batch import OpenAIBackend
    from judgebench_plugins.backends.providers import COMPATIBLE
    from judgebench_plugins.backends.reward import RewardBackend

    return {
        "openai": OpenAIBackend,
        "azure": AzureBackend,
        "anthropic": AnthropicBackend,
        **{
            name: type(name, (HostedBackend,), {"provider": provider})
            for name, provider in COMPATIBLE.items()
        },
        "hf": TransformersBackend,
        "reward": RewardBackend,
        "embedded": EmbeddedBackend,
    }


@hookimpl
def judgebench_protocols() -> Factories:
    from judgebench_plugins.protocols import (
        chains,
        checklist,
        grounded,
        lineups,
        matching,
        pairs,
        panels,
        singles,
    )

    return {
        "single": singles.Single,
        "by_criterion": singles.ByCriterion,
        "classify": singles.Classify,
        "read_answer": singles.ReadAnswer,
        "score_pair": pairs.ScorePair,
        "pair_by_scores": pairs.PairByScores,
        "match_baseline": matching.MatchBaseline,
        "pairwise": pairs.Pairwise,
        "probes": pairs.Probes,
        "reconcile": pairs.Reconcile,
        "ranking": lineups.Ranking,
        "after_steps": chains.AfterSteps,
        "claims": chains.Claims,
        "grounded": grounded.Grounded,
        "checklist": checklist.Checklist,
        "repeat": panels.Repeat,
        "jury": panels.Jury,
        "debate": panels.Debate,
        "cascade": panels.Cascade,
    }


@hookimpl
def judgebench_parsers() -> Factories:
    from judgebench_plugins.parsers import (
        checklist,
        claims,
        json_score,
        labels,
        marks,
        pattern,
        probability,
        prose,
        rubric,
        score_pair,
    )

    return {
        "rating": marks.RatingParser,
        "verdict": marks.VerdictParser,
        "score_pair": score_pair.ScorePairParser,
        "rubric": rubric.RubricParser,
        "checklist": checklist.ChecklistParser,
        "claims": claims.ClaimsParser,
        "json_score": json_score.JsonScoreParser,
        "ranking": marks.RankingParser,
        "label": labels.LabelParser,
        "number": labels.NumberParser,
        "from_data": labels.FromDataParser,
        "choices": labels.ChoicesParser,
        "text": prose.TextParser,
        "list": prose.ListParser,
        "probability": probability.ProbabilityParser,
        "likeliest": probability.LikeliestParser,
        "pattern": pattern.PatternParser,
    }


@hookimpl
def judgebench_aggregators() -> Factories:
    from judgebench.analysis import (
        agreement,
        bias,
        classification,
        corrected,
        criteria_agreement,
        difference,
        scores,
        themes,
        win_rate,
    )
    from judgebench_plugins.aggregators import (
        accuracy,
        card,
        checklist,
        class_rates,
        confidence,
        f_score,
        ground_truth,
        group_mean,
        length_control,
        peer_rank,
        places,
        probes,
        rates_apart,
        rating,
        stability,
        style_control,
        tags,
    )

    return {
        "mean_score": scores.MeanScore,
        "mean_by_tag": tags.MeanByTag,
        "mean_of_groups": group_mean.MeanOfGroups,
        "calibration_error": confidence.CalibrationError,
        "relative_score": scores.RelativeScore,
        "by_verdict": scores.ByVerdict,
        "win_rate": win_rate.WinRate,
        "win_matrix": win_rate.WinMatrix,
        "length_control": length_control.LengthControl,
        "style_control": style_control.StyleControl,
        "best_rate": places.BestRate,
        "class_rates": class_rates.ClassRates,
        "rates_apart": rates_apart.RatesApart,
        "f_score": f_score.FScore,
        "checklist_score": checklist.ChecklistScore,
        "peer_rank": peer_rank.PeerRank,
        "accuracy": accuracy.Accuracy,
        "classification": classification.Classification,
        "criteria_agreement": criteria_agreement.CriteriaAgreement,
        "ground_truth": ground_truth.GroundTruth,
        "card": card.Card,
        "stability": stability.Stability,
        "agreement": agreement.Agreement,
        "bias": bias.Bias,
        "probes": probes.Probes,
        "difference": difference.Differences,
        "corrected": corrected.Corrected,
        "rating": rating.Rating,
        "theme_rate": themes.ThemeRate,
    }


@hookimpl
def judgebench_formats() -> Factories:
    from judgebench_plugins.formats import (
        alpaca_eval,
        arena_hard,
        chat,
        fastchat,
        llava,
        lm_eval,
        logs,
        preferences,
        score_labels,
        tables,
        votes,
    )

    return {
        "llava": llava.Llava,
        "fastchat": fastchat.FastChat,
        "chat": chat.Chat,
        "lm_eval": lm_eval.LmEval,
        **{name: lambda one=one: one for name, one in logs.LAYOUTS.items()},
        "alpaca_eval": alpaca_eval.AlpacaEval,
        "arena_hard": arena_hard.ArenaHard,
        "preferences": preferences.Preferences,
        "votes": votes.Votes,
        "score_labels": score_labels.ScoreLabels,
        "csv": tables.Csv,
        "parquet": tables.Parquet,
    }


@hookimpl
def judgebench_executors() -> Factories:
    from judgebench_plugins.executors.on_ray import RayExecutor

    return {"ray": RayExecutor}


@hookimpl
def judgebench_commands() -> Factories:
    from judgebench_plugins.commands.review import Review
    from judgebench_plugins.commands.summarize import Summarize

    return {"review": Review, "summarize": Summarize}
