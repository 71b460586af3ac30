"""Gives `errno` and OSError the numbers of Linux, which are not WASI's."""

import errno
import gc
import os

# From 1 on. A dash stands for a number with no name.
NAMES = """
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT
    ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG
    ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP
    - ENOMSG EIDRM ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE EBADR EXFULL
    ENOANO EBADRQC EBADSLT - EBFONT ENOSTR ENODATA ETIME ENOSR ENONET ENOPKG EREMOTE ENOLINK EADV
    ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW ENOTUNIQ EBADFD EREMCHG ELIBACC ELIBBAD
    ELIBSCN ELIBMAX ELIBEXEC EILSEQ ERESTART ESTRPIPE EUSERS ENOTSOCK EDESTADDRREQ EMSGSIZE
    EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT EOPNOTSUPP EPFNOSUPPORT EAFNOSUPPORT
    EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN
    ENOTCONN ESHUTDOWN ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH EALREADY
    EINPROGRESS ESTALE EUCLEAN ENOTNAM ENAVAIL EISNAM EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE
    ECANCELED ENOKEY EKEYEXPIRED EKEYREVOKED EKEYREJECTED EOWNERDEAD ENOTRECOVERABLE
"""
NUMBERS = {name: number for number, name in enumerate(NAMES.split(), 1) if name != "-"}
ALIASES = {"EDEADLOCK": "EDEADLK", "ENOTSUP": "EOPNOTSUPP", "EWOULDBLOCK": "EAGAIN"}
# WASI's numbers, each with Linux's.
TRANSLATED = {getattr(errno, name): each for name, each in NUMBERS.items() if hasattr(errno, name)}
MESSAGES = {number: os.strerror(old) for old, number in TRANSLATED.items()}


def describe(number: int) -> str:
    return MESSAGES.get(number, f"Unknown error {number}")


def error(name: str, path: object = None) -> OSError:
    return OSError(NUMBERS[name], describe(NUMBERS[name]), *[path] * (path is not None))


def install() -> None:
    # The interpreter keeps OSError's subclasses by number, in a map that has no name.
    for found in gc.get_referrers(FileNotFoundError):
        if isinstance(found, dict) and found.get(errno.ENOENT) is FileNotFoundError:
            subclasses = {TRANSLATED[old]: each for old, each in found.items() if old in TRANSLATED}
            found.clear()
            found.update(subclasses)
    vars(errno).update(NUMBERS, **{alias: NUMBERS[name] for alias, name in ALIASES.items()})
    vars(errno)["errorcode"] = {number: name for name, number in NUMBERS.items()}
    assert isinstance(error("ENOENT"), FileNotFoundError)
