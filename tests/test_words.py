import io
import math
import socket
import tarfile

import nltk
import pandas as pd
import pytest

import gpcore
from gpcore import DataWarning, InputError
from gpcore.cli import main
from gpcore.words import measures, wordnet
from gpcore.words.benchmarks import TOP_SCORES, pooled, without_mc30
from gpcore.words.measures import LARGEST_CONTENT, MEASURES, NAMES
from gpcore.words.pairs import read_pairs


@pytest.mark.parametrize(
    ("name", "method", "expected"),
    [
        ("mc30", "pearson", [0.691, 0.779, 0.835, 0.813]),
        ("mc30", "spearman", [0.819, 0.724, 0.754, 0.733]),
        ("rg65", "pearson", [0.759, 0.839, 0.858, 0.836]),
        ("rg65", "spearman", [0.777, 0.781, 0.784, 0.776]),
    ],
)
def test_single_measures_agree_with_an_independent_computation(name, method, expected):
    X, y = gpcore.datasets.load(name)
    assert X.corrwith(y, method=method).tolist() == pytest.approx(expected, abs=6e-4)


def test_the_plain_distance_is_the_reciprocal_undone():
    for name, expected in ("mc30", 0.87), ("rg65", 0.853):
        X, y = gpcore.datasets.load(name, all_measures=True)
        assert X["jcn_distance"].corr(y) == pytest.approx(expected, abs=3e-3)
        uncapped = X[X["jcn"].between(0.04, 0.99)]
        distance = 2 * LARGEST_CONTENT * (1 - uncapped["jcn_distance"])
        assert distance.tolist() == pytest.approx((1 / uncapped["jcn"]).tolist())


def test_the_tables_are_whole_scaled_and_corrected():
    tables = {name: gpcore.datasets.load(name, all_measures=True) for name in TOP_SCORES}
    assert [len(y) for _, y in tables.values()] == [30, 65, 348, 201, 666]
    for name, (X, y) in tables.items():
        assert list(X) == list(NAMES) and X[list(MEASURES)].stack().between(0, 1).all()
        assert y.between(0, TOP_SCORES[name]).all()
    assert tables["mc30"][1].to_dict()["noon", "string"] == 0.08


def test_no_mc30_pair_survives_in_any_order_or_spelling():
    test_pairs = [*map(set, gpcore.datasets.load("mc30")[0].index), {"cord", "smile"}]
    others = [name for name in TOP_SCORES if name != "mc30"]
    assert [len(without_mc30(name)[1]) for name in others] == [35, 318, 174, 665]
    assert not any({a.lower(), b.lower()} in test_pairs for a, b in pooled(others)[0].index)


def test_the_shipped_measures_are_wordnets():
    X, _ = gpcore.datasets.load("mc30", all_measures=True)
    names = [name for name in MEASURES if name != "seco"]  # it walks the whole hierarchy
    for pair, row in X.iterrows():
        assert measures(*pair, names) == pytest.approx(row[names].to_dict(), abs=1e-9)
    raw = pd.Series(measures("journey", "voyage")) * [1, math.log(38), 1, LARGEST_CONTENT]
    assert raw.tolist() == pytest.approx([0.25628, 2.94444, 0.77771, 6.82596], abs=1e-5)


def test_case_plurals_and_phrases():
    assert measures(" Cars", "AUTOMOBILES") == measures("car", "automobile")
    assert measures("geese", "mice") == measures("goose", "mouse")
    for spelling in ("Ice  Creams", "ice-cream", "ice_cream"):
        assert measures(spelling, "sorbet") == measures("ice cream", "sorbet")
    assert measures("entity", "entity")["lin"] == 1


def test_the_command_scores_two_words(capsys):
    def scored(*words):
        main(["similarity", *words])
        return dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())

    alike, unlike = scored("car", "automobile"), scored("noon", "string")
    assert list(alike) == ["score", "jcn", "lch", "lin", "res", "formula"]
    assert float(alike["score"]) > float(unlike["score"]) + 0.3
    for words, cause in [
        (["car", "xyzzy"], "'xyzzy'"),
        (["ice", "cream", "cake"], "quotes"),
        ([], "two words"),
    ]:
        with pytest.raises(SystemExit):
            scored(*words)
        assert cause in capsys.readouterr().err


def test_a_table_loses_no_row(tmp_path, capsys):
    (table := tmp_path / "pairs.csv").write_text("xyzzy,car\nnull,nan\ngem,\n=1+1,cat\ngem,jewel\n")
    gpcore.parse("2 * wup").save(model := tmp_path / "model.json")
    with pytest.warns(DataWarning) as caught:
        main(["similarity", "--pairs", str(table), "--model", str(model)])
    out = pd.read_csv(io.StringIO(capsys.readouterr().out), keep_default_na=False)
    assert out["word1"].tolist() == ["xyzzy", "null", "gem", "'=1+1", "gem"]
    assert (out["score"] != "").tolist() == [False, True, False, False, True]
    assert float(out["score"][4]) == 2 and "'xyzzy'" in str(caught[0].message)
    with pytest.raises(InputError, match="'height'"):
        gpcore.words.similarity([("gem", "jewel")], gpcore.parse("height"))


@pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")
@pytest.mark.parametrize(
    "text",
    [
        "car,ice cream\ngem,jewel\n",
        "Word 1;Word 2\r\ncar;ice cream\r\ngem;jewel\r\n",
        "a,b\ncar,ice cream\ngem,jewel\n",
        "car\tice cream\t0.5\ngem\tjewel\t3.84\n",
        "id,noun,other,rating\n1,car,ice cream,0.5\n2,gem,jewel,3.8\n",
        "note,word2,word1\nodd,ice cream,car\n,jewel,gem\n",
    ],
)
def test_tables_of_pairs_as_people_save_them(tmp_path, text):
    (path := tmp_path / "pairs.txt").write_text(text)
    assert read_pairs(str(path)) == [("car", "ice cream"), ("gem", "jewel")]


def test_wordnet_ships_with_its_licence_and_needs_no_network_or_nltk_data(monkeypatch):
    def refuse(*_):
        raise AssertionError("WordNet must not use the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(nltk.data, "path", [])
    reader, counts = wordnet.corpora.__wrapped__()
    assert reader.synsets("voyage", "n")[0].hypernyms() and len(counts["n"]) > 30_000
    with tarfile.open(wordnet.PACKED) as packed:
        licence = packed.extractfile("LICENSE").read()
    assert b"Princeton" in licence
    assert wordnet.PACKED.with_name("WORDNET-LICENSE").read_bytes() == licence
