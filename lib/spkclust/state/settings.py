"""Which model and rule a state has, and whether they are what a caller asks for."""

import shlex
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkclust.backend.files import starter_of
from spkclust.backend.model import Backend, Calibration
from spkclust.cluster.meanshift.online import MeanShiftRule
from spkclust.cluster.meanshift.options import MeanShiftOptions
from spkclust.cluster.online import PosteriorRule
from spkclust.cluster.rules import RULES, Rule
from spkclust.errors import InputError
from spkclust.model.folders import load_model, starter_in, with_profile
from spkclust.model.model import Model
from spkclust.resources import STARTERS
from spkclust.settings import check_choice, option_name
from spkclust.state._sql.setup import Setup
from spkclust.state.store import Store


def rule_of(setup: Setup) -> Rule:
    """A rule that remembers nothing yet."""
    options = MeanShiftOptions(**setup.options)
    return (
        MeanShiftRule(setup.backend, options)
        if setup.rule == "paper"
        else PosteriorRule(setup.backend, setup.calibration, options.search)
    )


def identity_of(model: Model) -> dict[str, Any]:
    """What a state keeps of its model."""
    fingerprints = {"fingerprint": model.fingerprint, "embedder": model.embedder.fingerprint}
    return {"name": model.name, **fingerprints, "is_chosen": not model.is_stand_in}


def _fingerprint(backend: Backend | None) -> str | None:
    return backend.fingerprint if backend else None


def model_name(setup: Setup) -> str | None:
    """A state that was given only vectors shows a starter by its backend."""
    if setup.model or not setup.backend:
        return setup.model and setup.model["name"]  # type: ignore[return-value]
    return starter_of(setup.backend)


def _conflict(
    store: Store, stored: Setup, backend: Backend | None, model: Model | None, wanted: dict[str, Any]
) -> str | None:
    is_other_embedder = model and stored.model and stored.model["embedder"] != model.embedder.fingerprint
    if model and (is_other_embedder or _fingerprint(backend) != _fingerprint(stored.backend)):
        built = model_name(stored) or "another backend"
        other = f"not {model.name}" if built != model.name else "which has changed since"
        return (
            f"{store.path} was built with {built}, {other}. Leave --model out, or move it over with "
            "spkclust change-model"
        )
    if backend and backend.fingerprint != _fingerprint(stored.backend):
        return (
            f"{store.path} was built with another backend. To rebuild it: export-state --vectors=ark:old.ark "
            "STATE, then cluster-incremental --backend=DIR --offline NEW-STATE ark:old.ark labels"
            + (f". Its own is that of {name}" if (name := model_name(stored)) else "")
        )
    has = {"rule": stored.rule, **stored.options}
    differing = (
        f"{store.path} was built with {option_name(x)}={has[x]}, not {wanted[x]}" for x in wanted if wanted[x] != has[x]
    )
    return next(differing, None)


def new_setup(backend: Backend | None, model: Model | None, rule: str | None, options: dict[str, Any]) -> Setup:
    """Any setting of the paper's rule but `search`, which suits both, chooses that rule."""
    backend = backend or (model.backend if model else None)
    rule = rule or ("paper" if options.keys() - {"search"} else "posterior")
    check_choice("rule", rule, RULES)
    calibration = backend.calibration if backend else model.calibration if model else Calibration()
    return Setup(rule, vars(MeanShiftOptions(**options)), backend, calibration, identity_of(model) if model else None)


def _with_profile(store: Store, setup: Setup, model: Model | None) -> Setup:
    """A state that has a model and no profile takes the model's, as soon as that can be had."""
    if setup.calibration.profile or not setup.model or setup.rule == "paper":
        return setup
    try:
        model = model or load_model(setup.model["name"], with_backend=False)
        if model.embedder.fingerprint != setup.model["embedder"]:
            raise InputError(f"{model.name} has changed")
    except InputError as error:
        warnings.warn(f"{store.path} is less accurate until it is given its model with --model: {error}", stacklevel=1)
        return setup
    model = with_profile(replace(model, backend=setup.backend, calibration=setup.calibration))
    setup = replace(setup, backend=model.backend, calibration=model.calibration)
    if model.calibration.profile and not store.is_read_only:
        with store.transaction():
            store.save_setup(setup)
            store.save_adaptation(None)
    return setup


def agreed_setup(
    store: Store, backend: Backend | None, model: Model | None, rule: str | None, options: dict[str, Any]
) -> Setup:
    """The state's setup, which must be what is asked for. Until it holds a segment, what is asked for wins."""
    new = new_setup(backend, model, rule, options)
    wanted = {name: value for name, value in options.items() if name != "search"} | ({"rule": rule} if rule else {})
    for may_write in (False, True):
        with store.transaction(write=may_write):
            stored = store.setup()
            conflict = stored and _conflict(store, stored, new.backend, model, wanted)
            if stored and not conflict and (stored.model or not model or not store.is_unused()):
                break
            if conflict and not store.is_unused():
                raise InputError(conflict)
            if may_write:
                rule_of(new)  # refuses a score that needs a backend
                store.save_setup(new)
                return new
    stored = _with_profile(store, stored or new, model)
    return replace(stored, options={**stored.options, **options})


def set_scale(store: Store, scale: float) -> None:
    """For all labelling and re-clustering from now on."""
    with store.transaction():
        if (setup := store.setup()) and setup.rule == "paper":
            raise InputError(f"--scale does not apply to {store.path}, which has the paper's rule")
        if setup and setup.calibration.scale != scale:
            store.save_setup(replace(setup, calibration=setup.calibration.with_scale(scale)))


def remember_model(store: Store, model: Model) -> None:
    """Note where the state's model now is, once it has been accepted."""
    if (setup := store.setup()) and setup.model != identity_of(model):
        with store.transaction():
            store.save_setup(replace(setup, model=identity_of(model)))


def model_for(
    store: Store,
    given: str | Path | None = None,
    *,
    device: str = "cpu",
    quietly: bool = False,
    load: Callable[..., Model] = load_model,
) -> Model:
    """The model that is given, else the state's own, else the default. A state keeps the starter that it began with."""
    setup = store.setup()
    if store.is_unused() and (given or not (setup and setup.model and setup.model.get("is_chosen"))):
        setup = None
    own = setup and model_name(setup)
    if given and not (own in STARTERS and (given in STARTERS or starter_in(given))):
        return load(given, device=device)
    if setup and not own:
        raise InputError(f"{store.path} does not know the model of its vectors; give it with --model")
    try:
        if setup and setup.model and own in STARTERS:  # a later release may have given the name to a newer one
            own = model_name(replace(setup, model=None)) or own
        model = load(own or None, device=device)
    except InputError as error:
        raise InputError(f"{store.path} needs its model, which --model can point to: {error}") from None
    if not given and not quietly and setup and own in STARTERS and not (setup.model or {}).get("is_chosen"):
        warnings.warn(
            f"{store.path} has the starter model, which is less accurate; to change it: "
            f"spkclust change-model --model=campplus {shlex.quote(str(store.path))} NEW-STATE",
            stacklevel=1,
        )
        return replace(model, is_stand_in=True)
    return model
