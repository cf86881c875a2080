"""MultiAlign on noisy measurements: the law, its numbers, and what it says of them."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import gpcore
from gpcore.discover.multialign.laws.moves import with_the_same_series
from gpcore.discover.multialign.laws.trees import to_form, values_of
from gpcore.engine.reductions import rmse

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(columns, y, **settings):
    return gpcore.MultiAlign(random_state=0, **settings).fit(pd.DataFrame(columns), y)


def noise(count, deviation, seed=0):
    return np.random.default_rng(seed).normal(0, deviation, count)


def textbook(model, **columns):
    """The printed formula, computed by NumPy with no protected operator."""
    names = {
        name: getattr(np, name) for name in ("sqrt", "log", "exp", "sin", "cos", "tanh", "abs")
    }
    names |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "pow": np.float_power}
    names |= {"max": np.maximum, "min": np.minimum, "square": np.square, "clip": np.clip}
    return eval(str(model), names, columns)


@pytest.fixture(scope="module")
def pendulum():
    length = np.geomspace(0.05, 60, 10)
    return fit({"length": length}, 2.006 * np.sqrt(length) * np.exp(noise(10, 0.004)))


def test_a_noisy_power_law_is_snapped_rounded_and_extrapolates(pendulum):
    assert (pendulum.is_law_, pendulum.noise_) == (True, "proportional")
    assert pendulum.formula_ == "c1 * sqrt(length)"
    assert len(str(pendulum.model_)) <= len("2.0061 * sqrt(length)")
    with warnings.catch_warnings(action="error"):
        assert pendulum.predict(pd.DataFrame({"length": [1e4]})) == pytest.approx(200.6, rel=0.01)


def test_a_law_comes_with_intervals_and_says_what_they_assume(pendulum):
    value, std_error, low, high = pendulum.parameters_.loc["c1"]
    assert low < 2.006 < high and low < value < high
    assert std_error == pytest.approx(2.006 * 0.004 / 10**0.5, rel=0.6)
    assert "assume" in pendulum.summary()
    assert len(pickle.loads(pickle.dumps(pendulum)).plot({"length": [1, 2]}, [2, 3]).axes) == 3


def test_a_law_in_si_units_is_fitted_in_all_its_decades():
    q, r = 10 ** np.random.default_rng(1).uniform([-19, -11], [-9, -2], (30, 2)).T
    search = fit({"q": q, "r": r}, 8.988e9 * q / r**2 * np.exp(noise(30, 0.05)))
    assert search.formula_ == "c1 * q / r^2"
    assert search.parameters_["value"].item() == pytest.approx(8.988e9, rel=0.03)


def test_one_outlier_is_named_and_does_no_harm():
    u, v = np.random.default_rng(2).uniform(1, 9, (2, 40))
    y = pd.Series(4.3 * u - 1.7 * v + noise(40, 0.1), index=range(100, 140))
    y[123] = -77777
    with pytest.warns(gpcore.SearchWarning, match="row 123"):
        search = fit({"u": pd.Series(u, y.index), "v": v}, y)
    assert search.outliers_ == [123]
    assert rmse(textbook(search.model_, u=u, v=v), 4.3 * u - 1.7 * v) < 0.1


@pytest.mark.parametrize(("rows", "columns"), [(12, 1), (60, 3)])
def test_no_law_is_claimed_in_pure_noise(rows, columns):
    numbers = np.random.default_rng(rows)
    search = fit(numbers.uniform(1, 5, (rows, columns)), numbers.normal(5, 1, rows), generations=4)
    assert not search.is_law_
    assert search.parameters_.empty
    assert "approximation" in search.summary()


def test_the_printed_formula_needs_no_protected_operator():
    m, v = np.random.default_rng(3).uniform([1, 0.1], [5, 0.9], (200, 2)).T
    mass = fit({"m": m, "v": v}, m / np.sqrt(1 - v**2)).model_
    np.testing.assert_allclose(textbook(mass, m=m, v=v), m / np.sqrt(1 - v**2))
    a, b = np.array([[0, 0, 1, 1.0] * 5, [0, 1, 0, 1.0] * 5])
    xor = fit({"a": a, "b": b}, (a != b) * 1.0, generations=3).model_
    np.testing.assert_allclose(textbook(xor, a=a, b=b), xor.predict(pd.DataFrame({"a": a, "b": b})))


def test_an_approximation_warns_when_it_is_clipped_unless_told_not_to_clip():
    X, y = gpcore.datasets.load("diabetes")
    search, far = gpcore.MultiAlign(generations=0, random_state=0).fit(X, y), X * 50
    with pytest.warns(gpcore.ClippingWarning, match="does not extrapolate"):
        assert search.predict(far).min() > 0
    assert "clip" not in str(search.set_params(clip=False).fit(X, y).model_)


def test_a_law_is_clipped_on_request():
    x = np.arange(1.0, 21)
    search = fit({"x": x}, 3 * x**2, clip=True)
    assert search.is_law_
    assert search.model_.predict(pd.DataFrame({"x": [100]})).item() < 1400


def test_a_guess_finds_what_a_short_search_would_not():
    t = np.linspace(0, 9, 90)
    y = 5 * np.exp(-0.21 * t) * np.sin(7.3 * t + 0.9) + noise(90, 0.03)
    guess = "A * exp(-g * t) * sin(w * t + p)"
    assert rmse(fit({"t": t}, y, generations=0, guesses=[guess]).predict({"t": t}), y) < 0.04


def test_a_guess_may_call_an_operator_of_ones_own():
    x = np.linspace(-1, 6, 40)
    y, own = 2.7 * np.exp(-((x - 3.3) ** 2)), ["add", "sub", "mul", "bell(x) = exp(-x^2)"]
    search = fit({"x": x}, y, generations=0, operators=own, guesses=["a * bell(x - b)"])
    assert rmse(search.predict({"x": x}), y) < 1e-6


def test_laws_that_the_data_cannot_tell_apart_are_both_shown():
    a = np.linspace(1, 4, 12)
    search = fit({"a": a, "b": a + noise(12, 0.002, 1)}, 2.9 * a + noise(12, 0.03))
    used = {model.schema.names[model.used[0]] for model in [search.model_, *search.rivals_]}
    assert used == {"a", "b"}
    assert "cannot tell" in search.summary()
    assert search.forms_["weight"].sum() == pytest.approx(1)


def test_saturation_on_a_dozen_rows_is_named_and_is_no_square_root():
    dose = np.repeat([0.3, 0.6, 1.2, 2.5, 5, 10], 2)
    search = fit({"dose": dose}, 12 * dose / (2.3 + dose) + noise(12, 0.3, 4))
    assert search.formula_ == "Vmax * dose / (Km + dose)"
    assert search.forms_["name"][0] == "saturation" and "saturation" in search.summary()
    ratio, values = search.derive("Vmax / Km"), search.parameters_["value"]
    assert ratio["value"] == pytest.approx(values["Vmax"] / values["Km"])
    assert ratio["low"] < 12 / 2.3 < ratio["high"]
    assert search.covariance_.loc["Vmax", "Km"] > 0


def test_a_short_list_says_where_to_measure_and_its_band_holds_every_rival():
    x = np.linspace(1, 5, 9)
    search = fit({"x": x}, 8 * (1 - np.exp(-0.4 * x)) + noise(9, 0.12, 0))
    assert search.is_law_ and len(search.forms_) == 1 + len(search.rivals_) > 1
    assert "Measure next at x = " in search.summary()
    far = {"x": [40.0]}
    low, high = search.predict_interval(far, of="curve")
    heavy = [m for m, w in zip(search.rivals_, search.forms_["weight"][1:], strict=True) if w > 0.1]
    assert heavy and all(low < model.predict(far) < high for model in [search.model_, *heavy])


@pytest.mark.parametrize(
    "curve",
    [lambda x: 3 + 4.0 * (x > 6.5), lambda x: 2 + 1.5 * np.maximum(x - 7, 0)],
    ids=["step", "bend"],
)
def test_a_step_or_a_bend_is_no_law_and_gets_a_band_from_held_out_errors(curve):
    x = np.arange(1.0, 15)
    search = fit({"x": x}, curve(x) + noise(14, 0.1, 1), generations=1)
    assert not search.is_law_ and search.forms_.empty
    low, high = pickle.loads(pickle.dumps(search)).predict_interval({"x": x})
    assert (low < curve(x)).all() and (curve(x) < high).all()
    assert np.median(high - low) < 2 * 1.96 * curve(x).std()  # the band of a constant


def test_replicates_expose_a_form_of_few_numbers():
    x = np.repeat(np.arange(1.0, 8), 4)
    batch_errors = np.repeat([0.5, -0.6, 0.7, -0.4, -0.5, 0.6, -0.3], 4)
    assert not fit({"x": x}, 3 * x + batch_errors + noise(28, 0.03), generations=0).is_law_
    assert fit({"x": x}, 3 * x + noise(28, 0.5), generations=0).is_law_


def test_an_exponent_is_snapped_only_if_the_data_single_it_out_and_the_errors_are_the_free_fits():
    x = np.linspace(4, 30, 14)
    loose = fit({"x": x}, 2.6 * x**1.45 * np.exp(noise(14, 0.09, 3)), generations=0)
    (_, _, low, high), (power, *_) = loose.parameters_.to_numpy()
    assert low < 2.6 < high and power != 1.5 and "snapped" not in loose.summary()

    y = 2.6 * x**1.5 * np.exp(noise(14, 0.002, 3))
    tight = fit({"x": x}, y, generations=0)
    free = gpcore.Formula("a * x^b", noise=tight.noise_).fit({"x": x}, y).parameters_
    assert tight.parameters_["value"].iloc[1] == 1.5 and "snapped to 1.5" in tight.summary()
    np.testing.assert_allclose(tight.parameters_["std_error"], free["std_error"], rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "curve", "origin"),
    [
        ("logistic", lambda t: 30 / (1 + np.exp(-0.5 * (t - 7))), 1994),
        ("decay", lambda t: 30 * np.exp(-0.2 * t), 2_459_000),
    ],
)
def test_the_origin_of_a_column_does_not_matter(name, curve, origin):
    t, later = np.arange(17.0), np.array([25.0])
    y = curve(t) + noise(17, 0.3)
    plain, shifted = (fit({"t": t + start}, y, generations=0) for start in (0, origin))
    assert plain.forms_["name"][0] == shifted.forms_["name"][0] == name
    assert shifted.predict({"t": later + origin}) == pytest.approx(
        plain.predict({"t": later}), 0.01
    )


def test_a_law_of_two_columns_counts_years_from_their_start():
    year, area = np.random.default_rng(5).uniform([2010, 1], [2020, 9], (40, 2)).T
    y = 3.3 * area * np.exp(-0.3 * (year - 2010)) * np.exp(noise(40, 0.02))
    assert "exp(c2 * (year - 2010" in fit({"year": year, "area": area}, y).formula_


def test_a_calibration_line_whose_blank_reads_nearly_0_has_additive_noise():
    x = np.arange(8.0)
    y = np.r_[2e-6, 0.31 * x[1:] + noise(7, 0.02)]
    search = fit({"x": x}, y, generations=0)
    assert search.noise_ == "additive"
    assert np.ptp(np.diff(search.predict({"x": [0, 50, 100]}))) < 1e-9


def test_groups_widen_the_error_bars():
    age, animal = np.tile(np.arange(1.0, 9), 6), np.repeat(np.arange(6), 8)
    y = 5 + age * (2 + noise(6, 0.2, 1))[animal] + noise(48, 0.1)
    search = gpcore.MultiAlign(generations=0, random_state=0, noise="additive")
    alone = search.fit({"age": age}, y).parameters_.loc["slope", "std_error"]
    grouped = search.fit({"age": age}, y, groups=animal).parameters_.loc["slope", "std_error"]
    assert grouped == pytest.approx(noise(6, 0.2, 1).std(ddof=1) / 6**0.5, rel=0.2)
    assert grouped > 1.3 * alone


@pytest.mark.filterwarnings("ignore::gpcore.DataWarning")
def test_a_law_may_have_a_constant_per_level():
    numbers = np.random.default_rng(6)
    pipe, flow = numbers.integers(5, size=80), numbers.uniform(1, 6, 80)
    factors = np.array([0.7, 1.1, 1.9, 2.4, 3.1])
    X = {"flow": flow, "pipe": np.array(list("abcde"))[pipe]}
    search = fit(X, factors[pipe] * flow**2 + noise(80, 0.2))
    assert search.is_law_ and search.formula_ == "c1[pipe] * flow^2"
    np.testing.assert_allclose(search.parameters_["value"], factors, atol=0.02)
    assert search.predict({"flow": [20], "pipe": ["c"]}) == pytest.approx(760, rel=0.01)


def test_an_approximation_says_when_its_errors_grow_with_the_target():
    X = np.random.default_rng(9).uniform(0, 1, (200, 12))
    search = fit(X, np.exp(X @ np.linspace(0.3, 1, 12) + noise(200, 0.7)), generations=0)
    assert (search.is_law_, search.noise_) == (False, "proportional")
    low, high = search.predict_interval(pd.DataFrame(np.outer([0.4, 0.6], np.ones(12))))
    assert high[1] - low[1] > 2 * (high[0] - low[0])


def test_a_guess_keeps_its_names_and_its_weight():
    t = np.linspace(0.5, 9, 12)
    y = 7 * t**2 * np.exp(-0.8 * t) + noise(12, 0.25)
    search = fit({"t": t}, y, generations=0, guesses=["size * t^shape * exp(-t / scale)"])
    assert search.forms_["name"][0] == "guess"
    assert search.parameters_.index.tolist() == ["size", "shape", "scale"]


def test_counts_along_a_line_have_poisson_noise_and_stay_above_0():
    x = np.linspace(0, 8, 30)
    search = fit({"x": x}, np.random.default_rng(1).poisson(90 - 10 * x), loss="poisson")
    assert search.noise_ == "poisson"
    assert search.predict({"x": [10, 50]}).min() >= 0


def test_a_survey_in_which_everything_is_related_is_no_law():
    numbers = np.random.default_rng(7)
    mood = numbers.normal(size=(40, 1))
    ratings = np.rint(50 + 10 * mood + numbers.normal(0, 4, (40, 7)))
    assert not fit(ratings[:, 1:], ratings[:, 0], generations=1).is_law_


def test_a_noisy_law_is_found_among_25_columns():
    X = np.random.default_rng(8).uniform(1, 4, (300, 25))
    search = fit(X, 2.7 * X[:, 3] * X[:, 11] / (X[:, 20] + X[:, 7]) * np.exp(noise(300, 0.02)))
    assert search.is_law_ and search.model_.used.tolist() == [3, 7, 11, 20]


def test_a_trend_through_wide_scatter_is_no_law_but_keeps_its_error_bars():
    numbers = np.random.default_rng(10)
    income = numbers.uniform(10, 90, 120)
    search = fit({"income": income}, 4 + 0.3 * income + numbers.normal(0, 3, 120))
    assert not search.is_law_ and search.forms_.empty and "clip" in str(search.model_)
    assert "scatter" in search.summary()
    assert search.parameters_["std_error"].between(0, np.inf, "neither").all()
    assert len(search.parameters_) == 2


def test_the_same_scatter_in_a_replicated_experiment_is_noise():
    dose = np.repeat(np.arange(10.0, 90, 10), 6)
    assert fit({"dose": dose}, 4 + 0.3 * dose + noise(48, 3), generations=0).is_law_


@pytest.mark.parametrize(("row", "factor"), [(0, 10), (6, 3), (15, 0.1)])
def test_a_mistyped_target_does_not_change_the_law(row, factor):
    t = np.linspace(0.5, 12, 16)
    y = 9 + 35 * np.exp(-0.35 * t) + noise(16, 0.5, 2)
    y[row] *= factor
    with pytest.warns(gpcore.SearchWarning, match=f"row {row}"):
        search = fit({"t": t}, y, generations=1)
    assert search.forms_["name"][0] == "decay to a plateau"


def test_a_coefficient_that_is_snapped_to_1_has_an_error_bar():
    u, v = np.random.default_rng(11).uniform(1, 9, (2, 200))
    search = fit({"u": u, "v": v}, 2.7 * u * v + 1 + noise(200, 0.005))
    assert str(search.model_).endswith("+ 1") and "snapped to 1," in search.summary()
    _, _, low, high = search.parameters_.iloc[-1]
    assert low < 1 < high


def test_a_filled_gap_does_not_bias_a_law():
    u, v = np.random.default_rng(12).uniform(1, 9, (2, 100))
    y = 3.3 * u**2 / v * np.exp(noise(100, 0.02))
    u[:15] = np.nan
    with pytest.warns(gpcore.DataWarning) as caught:
        search = fit({"u": u, "v": v}, y)
    assert "Left out of the fit, for a missing cell: rows 0, 1" in str(caught[-1].message)
    assert search.is_law_ and search.formula_ == "c1 * u^2 / v"
    assert search.incomplete_ == [*range(15)] and not search.outliers_
    assert search.parameters_["value"].item() == pytest.approx(3.3, abs=0.02)


@pytest.mark.filterwarnings("ignore::gpcore.DataWarning")
def test_a_column_that_is_mostly_gaps_costs_a_law_no_rows():
    u, rare = np.random.default_rng(13).uniform(1, 9, (2, 30))
    rare[4:] = np.nan
    search = fit({"u": u, "rare": rare}, 3.3 * u**2 * np.exp(noise(30, 0.01)), generations=1)
    assert search.formula_ == "c1 * u^2" and not search.incomplete_


def test_a_form_is_tried_as_each_power_of_a_bracket_whose_series_starts_alike():
    g = np.array([[0.01]])
    form = to_form(gpcore.parse("2 * cos(1.5 * g) * exp(0.3 * g) / (4 + g)").tree.nodes())
    others = [values_of(other, g).item() for other in with_the_same_series(form)]
    assert len(set(others)) > 12
    assert others == pytest.approx([values_of(form, g).item()] * len(others), rel=2e-5)
