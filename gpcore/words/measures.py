"""Measures of word similarity: thirteen on WordNet's nouns, and one from an embedding.

Each WordNet measure is scaled to [0, 1] by fixed bounds. Two words score what their most similar
senses do, except where a measure says otherwise.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np

from gpcore.engine.compiled import Floats
from gpcore.errors import InputError, unknown
from gpcore.words.wordnet import information_content, is_counted, senses

Sense = Any
Measure = Callable[[list[Sense], list[Sense]], float]

PAPER_MEASURES = ("jcn", "lch", "lin", "res")
DEPTH = 19  # of the noun hierarchy; NLTK would read all of it to find that out
NOUNS = 82115
LARGEST_CONTENT = 14.4656  # the largest finite information content

# The embedding is a small sentence encoder. This revision made the shipped `minilm` columns.
ENCODER, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"


def measures(first: str, second: str, names: Iterable[str] = PAPER_MEASURES) -> dict[str, float]:
    """The named measures for two words.

    Most nouns have no count in the Brown corpus, and `jcn` and `lin` say nothing about those.
    `similarity` warns of such pairs.

    Parameters
    ----------
    first : str
        A noun, or a phrase that is one.
    second : str
        Another.
    names : list of str, default=("jcn", "lch", "lin", "res")
        Any of the measures in docs/data.md.

    Examples
    --------
    >>> from gpcore.words import measures
    >>> measures("cars", "automobile", ["lin", "path"])
    {'lin': 1.0, 'path': 1.0}
    """
    left, right = senses(first), senses(second)
    found = {}
    for name in names:
        if name not in NAMES:
            raise unknown("measure", name, NAMES)
        value = cosine(first, second) if name == EMBEDDING else MEASURES[name](left, right)
        # The last bits follow the C library. Adding 0 turns NLTK's -0.0 into 0.0.
        found[name] = round(value, 10) + 0.0
    return found


def lacks_counts(first: str, second: str) -> bool:
    """Whether the two words are nearest in senses that the Brown corpus cannot compare."""
    pairs = list(product(senses(first), senses(second)))
    nearest = max(path(a, b) for a, b in pairs)
    return not any(
        a == b or (is_counted(a) and is_counted(b)) for a, b in pairs if path(a, b) == nearest
    )


def _best(measure: Callable[[Sense, Sense], float]) -> Measure:
    """The measure of two words' most similar senses."""
    # The cap matters: NLTK gives 1e300 for jcn on one sense, and for res on an uncounted one.
    return lambda left, right: min(max(measure(a, b) for a, b in product(left, right)), 1.0)


def jcn(a: Sense, b: Sense) -> float:
    """Jiang and Conrath: one over the information that the senses do not share."""
    return a.jcn_similarity(b, information_content())


def jcn_distance(a: Sense, b: Sense) -> float:
    """Jiang and Conrath's distance itself, as 1 less its share of the largest possible."""
    return max(1 - 1 / max(jcn(a, b), 1e-300) / (2 * LARGEST_CONTENT), 0.0)


def lch(a: Sense, b: Sense) -> float:
    """Leacock and Chodorow: the logarithm of the path's length, against the longest possible."""
    return 1 - math.log(a.shortest_path_distance(b) + 1) / math.log(2 * DEPTH)


def lin(a: Sense, b: Sense) -> float:
    """Lin: the share of their information that the senses have in common."""
    return 1.0 if a == b else a.lin_similarity(b, information_content())


def res(a: Sense, b: Sense) -> float:
    """Resnik: the information in the most specific shared ancestor."""
    return a.res_similarity(b, information_content()) / LARGEST_CONTENT + 0.0  # never -0.0


def path(a: Sense, b: Sense) -> float:
    """One over the number of senses on the shortest path between the two."""
    return 1 / (1 + a.shortest_path_distance(b))


def wup(a: Sense, b: Sense) -> float:
    """Wu and Palmer: the shared ancestor's depth, against the senses' own."""
    # Of a sense with two lines of ancestors, NLTK can take an ancestor for deeper than the sense.
    return 1.0 if a == b else a.wup_similarity(b)


def li(a: Sense, b: Sense) -> float:
    """Li, Bandar and McLean: decays with the path's length, and grows with the ancestor's depth."""
    depth = max(ancestor.max_depth() for ancestor in a.common_hypernyms(b))
    return math.exp(-0.2 * a.shortest_path_distance(b)) * math.tanh(0.6 * depth)


def wpath(a: Sense, b: Sense) -> float:
    """Zhu and Iglesias: a path counts for less, the more informative the shared ancestor."""
    return 1 / (1 + a.shortest_path_distance(b) * 0.8 ** (LARGEST_CONTENT * min(res(a, b), 1)))


def seco(a: Sense, b: Sense) -> float:
    """Seco, Veale and Hayes: Jiang and Conrath's distance, with information from WordNet alone."""
    shared = max(map(_intrinsic_content, a.common_hypernyms(b)))
    return 1 - (_intrinsic_content(a) + _intrinsic_content(b) - 2 * shared) / 2


@cache
def _intrinsic_content(sense: Sense) -> float:
    """Information content from the number of hyponyms: 0 for the root, and 1 for a leaf."""
    kinds, waiting = {sense}, [sense]
    while waiting:
        parent = waiting.pop()
        new = {*parent.hyponyms(), *parent.instance_hyponyms()} - kinds
        waiting += new
        kinds |= new
    return 1 - math.log(len(kinds)) / math.log(NOUNS)


def gloss(a: Sense, b: Sense) -> float:
    """Gloss overlap, after Lesk: the cosine of the words that define senses and relatives."""
    left, right = _defining_words(a), _defining_words(b)
    return math.fsum(left[word] * right[word] for word in left.keys() & right.keys())


@cache
def _defining_words(sense: Sense) -> dict[str, float]:
    """A unit vector of the words that name and define a sense, counted twice, and its relatives."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    kin = [sense, *sense.hypernyms(), *sense.instance_hypernyms(), *sense.hyponyms()]
    kin += [*sense.part_holonyms(), *sense.part_meronyms(), *sense.topic_domains()]
    text = " ".join(f"{' '.join(each.lemma_names())} {each.definition()}" for each in [sense, *kin])
    words = (word for word in re.findall("[a-z]+", text.lower()) if word not in ENGLISH_STOP_WORDS)
    counts = Counter(word.removesuffix("s") for word in words)
    return {word: math.sqrt(count / counts.total()) for word, count in counts.items()}


def usual(left: list[Sense], right: list[Sense]) -> float:
    """wpath averaged over all senses, the k-th commonest weighing 1/k: rare meanings count less."""
    pairs = [
        (1 / (i * k), wpath(a, b)) for i, a in enumerate(left, 1) for k, b in enumerate(right, 1)
    ]
    return math.fsum(w * value for w, value in pairs) / math.fsum(w for w, _ in pairs)


def antonym(a: Sense, b: Sense) -> float:
    """1 for opposites, which sit side by side in the hierarchy."""
    return float(any(other.synset() == b for lemma in a.lemmas() for other in lemma.antonyms()))


def cosine(first: str, second: str) -> float:
    """The cosine of the two words' mean-pooled vectors."""
    left, right = vectors([first, second])
    return round(float(left @ right), 4)  # later digits follow the processor


def vectors(words: list[str]) -> Floats:
    """A unit vector per word."""
    session, tokenizer = _encoder()
    encoded = tokenizer.encode_batch([word.replace("_", " ") for word in words])
    ids = np.array([each.ids for each in encoded], np.int64)
    mask = np.array([each.attention_mask for each in encoded], np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    sums = (session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def encoder_files() -> list[str]:
    """The encoder's files, which are downloaded on first use."""
    if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise InputError('The embedding needs an extra: pip install ".[embedding]" in a clone.')
    from huggingface_hub import hf_hub_download

    files = ("onnx/model.onnx", "tokenizer.json")
    try:
        return [hf_hub_download(ENCODER, name, revision=REVISION) for name in files]
    except Exception as error:  # the client's errors share no narrower base
        raise InputError(f"{ENCODER} could not be downloaded: {type(error).__name__}.") from None


@cache
def _encoder() -> tuple[Any, Any]:
    weights, vocabulary = encoder_files()
    import onnxruntime
    from tokenizers import Padding, Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.padding = Padding()  # to the longest of a batch, not to the file's 128 tokens
    return onnxruntime.InferenceSession(weights, options), tokenizer.compile()


_OF_TWO_SENSES = (jcn, lch, lin, res, path, wup, li, wpath, seco, gloss, antonym)
MEASURES: dict[str, Measure] = {m.__name__: _best(m) for m in _OF_TWO_SENSES}
MEASURES |= {"usual": usual, "jcn_distance": _best(jcn_distance)}
FROM_COUNTS = ("jcn", "lin", "jcn_distance")  # these need a count for each of the two senses
EMBEDDING = "minilm"
NAMES = (*MEASURES, EMBEDDING)
