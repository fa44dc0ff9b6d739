"""Imports make a million objects that live to the end. Searching them for garbage would take over a second."""

import atexit
import gc


def before_imports() -> None:
    gc.disable()
    atexit.register(gc.freeze)


def after_imports() -> None:
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
