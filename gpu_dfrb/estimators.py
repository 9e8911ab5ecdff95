"""gpu_dfrb inside scikit-learn: a transformer, and a scorer for model selection."""

import math
import warnings
from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from dfrb_kernels.matrices.weighting import Fitted
from gpu_dfrb.api.evaluation import evaluate
from gpu_dfrb.api.weighting import run_weighting
from gpu_dfrb.choices import RANKING_FIGURES
from gpu_dfrb.data.devices import adopt, on_device, to_host
from gpu_dfrb.data.matrices import as_matrix
from gpu_dfrb.data.weighting import Weighting
from gpu_dfrb.engine.catalogue import TARGETS
from gpu_dfrb.errors import InputError, check_choice
from gpu_dfrb.measures import look_up
from gpu_dfrb.options import Settings, takes_options
from gpu_dfrb.results.ranks import ranking_figure


class TermWeighter(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """``weight`` as a transformer: ``fit`` learns global weights, ``transform`` applies them.

    Takes the parameters of ``weight``. After fitting, ``global_weights_`` has one weight for each
    term and ``mean_length_`` is BM25's mean document length.
    """

    def __init__(
        self,
        *,
        local: str = "tf",
        global_weight: str = "none",
        norm: str = "none",
        k: Any = 0.5,
        k1: float = 1.2,
        b: float = 0.75,
        log_base: float = math.e,
        backend: str = "auto",
        n_threads: int | None = None,
    ) -> None:
        self.local, self.global_weight, self.norm = local, global_weight, norm
        self.k, self.k1, self.b, self.log_base = k, k1, b, log_base
        self.backend, self.n_threads = backend, n_threads

    @property
    def idf_(self) -> Any:
        """``global_weights_`` under scikit-learn's name, if they are a kind of idf."""
        check_is_fitted(self)
        if "idf" not in str(self.global_weight).split("_"):
            raise AttributeError(
                f"The global weight {self.global_weight!r} is no idf. Read global_weights_."
            )
        return self.global_weights_

    def fit(self, X: Any, y: Any = None) -> Self:
        self._run(X, None, apply=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self._run(X, None, apply=True)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._run(X, Fitted(self.global_weights_, self.mean_length_), apply=True)

    def _run(self, X: Any, fitted: Fitted | None, apply: bool) -> Any:
        stays = on_device(X) or (hasattr(X, "tocsr") and on_device(getattr(X, "data", None)))
        checks = {} if stays else {"accept_sparse": "csr", "ensure_all_finite": False}
        X = validate_data(self, X, reset=fitted is None, skip_check_array=stays, **checks)
        parameters = self.get_params()
        settings = Settings(
            backend=parameters.pop("backend"), n_threads=parameters.pop("n_threads")
        )
        try:
            weighted, used = run_weighting(X, Weighting(**parameters), settings, fitted, apply)
        except InputError as error:
            if "cannot be negative" in str(error):  # scikit-learn's checks look for these words.
                raise InputError(f"Negative values in data: {error}") from None
            raise
        if fitted is None:
            self.global_weights_ = to_host(used.global_weights)
            self.mean_length_ = used.mean_length
        return weighted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class DivergenceScorer:
    """What ``make_scorer`` returns."""

    def __init__(self, measure: Any, field: str | None, options: dict[str, Any]) -> None:
        (self.measure,) = look_up([measure])
        if (takes := TARGETS[self.measure.family].takes).keyword not in ("labels_true", "X"):
            raise InputError(
                f"{self.measure.name} needs {takes.what}, which a scorer is not given."
            )
        self.options = options
        settings = Settings.of(**options)
        if field is not None:
            check_choice("field", field, (*RANKING_FIGURES, "zscore"))
            settings.refuse("make_scorer with a field", "rank_by")
        self.field = field or self.measure.ranked_by(settings.rank_by)
        if settings.unassigned == "drop":
            warnings.warn(
                "With unassigned='drop', a search favours the clustering that leaves out the most "
                "hard items. 'singletons' scores every candidate on the same items.",
                stacklevel=4,
            )

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        if hasattr(estimator, "predict"):
            labels = estimator.predict(X)
        else:
            estimator = clone(estimator)
            labels = estimator.fit_predict(X)
        # Folds keep a frame's index but predictions have none, so everything goes by position.
        truth = None if y is None else adopt(y)
        matrix = _as_numbers(estimator, X) if self.measure.family == "matrix" else None
        result = evaluate(truth, labels, X=matrix, measures=[self.measure], **self.options)
        one = result[self.measure.name]
        if self.field == "zscore":
            return one.zscore
        return ranking_figure(vars(one) | {"ranked_by": self.field})

    def __repr__(self) -> str:
        return f"make_scorer({self.measure.name!r}, field={self.field!r})"


def _as_numbers(estimator: Any, X: Any) -> Any:
    """Raw text is scored as the last step of a Pipeline sees it."""
    if not isinstance(estimator, Pipeline) or len(estimator) < 2:
        return X
    try:
        as_matrix(X, "X")
    except InputError:
        return estimator[:-1].transform(X)
    return X


@takes_options
def make_scorer(
    measure: Any = "nmi", *, field: str | None = None, **options: Any
) -> DivergenceScorer:
    """A ``scoring=`` for GridSearchCV and cross_validate. Higher is better for every measure.

    The score is the figure that ranks the measure, unless ``rank_by`` or ``field`` names another.
    Label measures use ``y`` and matrix measures ``X``, or if that is text, what a Pipeline makes
    of it. An estimator that cannot ``predict`` is fitted again on the fold being scored.
    ``options`` are those of ``evaluate``.
    """
    return DivergenceScorer(measure, field, options)
