"""Random programs in the part of Python that recipes use. They only compute, so Python itself may run them."""

import ast
import re
import warnings
from pathlib import Path
from unittest import mock

from ebmend.errors import RecipeError
from ebmend.recipe.evaluate import evaluate
from ebmend.recipe.limits import EvaluationRefusedError, Stream

CONSTANTS = {"ARCH": "x86_64", "SYSTEM": {"name": "system", "version": "system"}}
START = "s = 'a.b'; t = '1.22.3'; n = 2; l = ['x', 'y', 'x']; m = l; d = {'k': 'v', 'j': 'w'}; e = {1, 2}; f = e\n"

# A capital letter in angle brackets stands for an expression of that kind. Sets hold only small numbers, whose order
# is the same in every run.
_FORMS = {
    "S": "s | t | 'x' | '' | 'a b' | 'é' | ARCH | SYSTEM['name'] | <S> + <S> | <S> * <N> | <S>[<N>:] | <S>[::-1]"
    " | <L>[0] | '%s-%s' % (<A>, <A>) | '%(k)s' % <D> | '%03d' % <N> | <S> % <A> | '{}{x}'.format(<A>, x=<S>)"
    " | <S>.join(<I>)"
    " | '{k}'.format_map(<D>) | f'{s!r:>{n}}{l}' | f'{n=}' | <S>.replace(<S>, <S>) | <S>.strip(<S>) | <S>.upper()"
    " | <S>.zfill(<N>) | str(<A>) | repr(<A>) | format(<A>, '>4') | <D>.get(<S>, <S>) | <D>[<S>] | l.pop() | max(<I>)"
    " | (<S> or <S>) | (<S> if <B> else <S>) | <I>[0] | <D>.setdefault(<S>, <S>) | <S>.translate({97: <A>})",
    "N": "n | 0 | 1 | 2 | -1 | len(<A>) | <N> + <N> | <N> // <N> | <N> % <N> | (<N> & 3) ** 2 | int(<S>)"
    " | <L>.count(<S>)"
    " | sum(<E>) | round(<N> / 3) | <S>.find(<S>) | ~<N> | abs(<N>) | divmod(<N>, <N>)[1] | <B> | range(5)[<N>]",
    "B": "True | None | (<A> == <A>) | (<N> < <N> <= <N>) | (<S> in <I>) | (<S> not in <D>) | (not <A>) | (l is m)"
    " | (<B> and <A>) | any(<I>) | bool(<A>) | isinstance(<A>, (list, str)) | <S>.startswith(<S>) | (<E> <= <E>)",
    "L": "l | m | [] | [<S>, <S>] | [*<I>, <A>] | <L> + <L> | <L> * <N> | <L>[<N>:<N>] | <S>.split('.') | list(<I>)"
    " | sorted(<I>) | [<A> for s in <I>] | [s + t for s in <I> if <B> for t in <I>] | <L>.copy() | <I> + <L>"
    " | sum([<L>, <L>], []) | [s for s, n in zip(<I>, range(3))] | sorted(<E>)",
    "D": "d | SYSTEM | {} | {<S>: <A>, 'k': <S>} | {**<D>, 'z': <S>} | dict(<D>, q=<S>) | dict(zip(<I>, <I>))"
    " | {s: <A> for s in <I>} | (<D>|<D>) | dict(k=1, **<D>) | dict(**<A>) | d.fromkeys(<I>)",
    "E": "e | f | {1, 3} | set(range(<N> & 3)) | (<E> - <E>) | (<E>|<E>) | {n & 3 for n in range(3)} | <E>.union([2])",
    "I": "<L> | <L> | <S> | <D> | <D>.keys() | <D>.values() | (<S>, <S>) | (s + 'x' for s in 'ab')"
    " | reversed(['p', 'q'])",
    "A": "<S> | <S> | <N> | <B> | <L> | <D> | <I> | (<A>, <A>) | <D>.items() | range(<N>) | 1.5"
    " | len(d.keys() - ['k'])",
    "P": "s = <S> | t = <S> | n = <N> & 3 | l = <L> | m = l = <L> | d = <D> | e = <E> | a = <A> | a = <A> | s += <S>"
    " | l += <I> | l *= <N> & 1 | e -= <E> | e &= <E> | e|=<E> | e|=[1] | e ^= <E> | d|=<A> | n -= 1 | d[<S>] = <A>"
    " | d[<S>] += <S> | d[l.pop()] = <S> | l[len(l.pop()) - 1] += <S> | l[<N>:] = <I> | del d[<S>] | del l[<N>] | del s"
    " | del (s, t) | l.append(<S>) | l.extend(<I>) | l.sort() | d.update(<D>) | s, t = <I> | s, *l = <I>"
    " | *l, (s, t) = <I> | assert <B>, <S> | a: int = <A> | SYSTEM['name'] = <S> | len = <N> | isinstance = 1"
    " | a = zip(<I>, <I>); a = [list(a), list(a)] | a = d.keys(); d[<S>] = 1; a = list(a) | a = [len(s) for len in l]"
    " | if <B>:\n  <P>\nelse:\n  <P> | for s in tuple(<I>):\n  <P> | for n, t in enumerate(<L>[:]):\n  <P>"
    " | for s in <S>:\n  if <B>:\n    break\n  if <B>:\n    continue\n  <P>\nelse:\n  <P> | for s in d:\n  <P>",
}
_CHOICES = {kind: forms.split(" | ") for kind, forms in _FORMS.items()}


def _expanded(chance, kind, depth):
    choices = _CHOICES[kind]
    if depth <= 0:
        choices = [form for form in choices if form.count("<") < 2 and ":\n" not in form]
    text = chance.choice(choices if depth > -2 else choices[:2])
    for inner in _CHOICES:
        while f"<{inner}>" in text:
            before, _, after = text.partition(f"<{inner}>")
            piece = _expanded(chance, inner if inner == "P" or chance.random() > 0.02 else "A", depth - 1)
            text = before + (piece.replace("\n", "\n  ") if inner == "P" else f"({piece})") + after
    return text


def random_program(chance):
    return START + "\n".join(_expanded(chance, "P", chance.randint(0, 3)) for _ in range(chance.randint(1, 3)))


def _refuse():
    raise EvaluationRefusedError


def disagreement(source):
    """How ebmend's reading differs from Python's run, or None. A refusal is no disagreement."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module, code = ast.parse(source), compile(source, "x.eb", "exec")
    try:
        # Python prints an iterator with its address, so a text that is made of one cannot be compared.
        with mock.patch.object(Stream, "__repr__", lambda stream: _refuse()):
            values = evaluate(module, CONSTANTS, Path("x.eb")).values
        ours = repr(sorted(values.items()))
    except EvaluationRefusedError:
        return None
    except RecipeError as error:
        if "ebmend reads recipes without running them" in (error.hint or ""):
            return None
        ours = "an error"
    names = {"ARCH": CONSTANTS["ARCH"], "SYSTEM": dict(CONSTANTS["SYSTEM"])}
    try:
        exec(code, names)
        theirs = repr(sorted(item for item in names.items() if item[0].islower() and item[0][0] != "_"))
    except Exception:
        theirs = "an error"
    return (
        None
        if ours == re.sub(r"<[\w <>.]+? at 0x\w+>", "<iterator>", theirs)
        else f"{source}\nebmend: {ours}\nPython: {theirs}"
    )
