"""Describes what cannot be compared byte for byte, because it is random or kept by a program."""

import re
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from apply.trials import folder_of

# The folders whose insides are a program's own business.
OPAQUE = {".git", "bare", "env", "gems", "node_modules"}
SQL = """
    SELECT rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication,
        rolvaliduntil, regexp_replace(rolpassword, '^SCRAM.*', 'SCRAM') FROM pg_authid;
    SELECT roleid::regrole, member::regrole, admin_option FROM pg_auth_members;
    SELECT datname, datdba::regrole, encoding, datcollate, datacl FROM pg_database;
    SELECT nspname, nspacl FROM pg_namespace;
    SELECT relname, relacl FROM pg_class WHERE relname ~ '^n[0-9]'"""


def printed(script: str) -> str:
    return subprocess.run(script, shell=True, capture_output=True, text=True, cwd="/").stdout


def key(content: bytes) -> str:
    is_encrypted = b"ENCRYPTED" in content
    if content.startswith(b"-"):
        found = serialization.load_pem_private_key(content, b"secret" if is_encrypted else None)
    else:
        found = serialization.load_der_private_key(content, None)
    return f"{content[:1]!r} {type(found).__name__} {getattr(found, 'key_size', '')} {is_encrypted}"


def signed(content: bytes, folder: Path) -> str:
    """A certificate or a request, with the names of the files that hold its keys."""
    found: x509.Certificate | x509.CertificateSigningRequest
    if b"REQUEST" in content:
        found = x509.load_pem_x509_csr(content)
        about = f"valid: {found.is_signature_valid}"
    else:
        is_pem = content.startswith(b"-")
        found = (x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate)(
            content
        )
        issuer = folder / "ca.crt"
        is_own = found.issuer == found.subject
        found.verify_directly_issued_by(
            found if is_own else x509.load_pem_x509_certificate(issuer.read_bytes())
        )
        days = (found.not_valid_after_utc - found.not_valid_before_utc).days
        about = f"by {found.issuer} for {days} days, {content.count(b'BEGIN')} blocks"
    key_id = x509.SubjectKeyIdentifier.from_public_key(found.public_key()).digest
    extensions = repr(list(found.extensions)).replace(repr(key_id), "ITS KEY")
    extensions = re.sub(r"""key_identifier=b('.*?'|".*?"), a|serial_number=\d+""", "CA", extensions)
    return f"{found.subject} {about} {found.signature_algorithm_oid.dotted_string} {extensions}"


def content(path: Path) -> str:
    held = path.read_bytes()
    if path.suffix == ".img":
        return printed(f"blkid -p -o value -s TYPE {path}")
    try:
        if path.suffix == ".key":
            return key(held)
        if path.suffix in (".crt", ".csr"):
            return signed(held, path.parent)
    except ValueError:
        pass
    return "" if path.name == "package-lock.json" else repr(held)


@cache
def database() -> str:
    return printed(f'su postgres -c "psql -At" <<"END"\n{SQL}\nEND')


def postgres(number: int) -> str:
    own = sorted(line for line in database().splitlines() if re.search(f"n{number}[a-z]", line))
    extensions = "SELECT extname, extversion, extnamespace::regnamespace FROM pg_extension"
    return str(own) + printed(f"su postgres -c \"psql -Atc '{extensions}' n{number}d\"")


def mounts(number: int) -> str:
    lines = Path("/proc/mounts").read_text().splitlines()
    return "\n".join(line for line in lines if f" {folder_of(number)}/" in line)


def by_script(script: str) -> Callable[[int], str]:
    return lambda number: printed(script.replace("@", folder_of(number)).replace("№", str(number)))


FAMILIES: dict[str, Callable[[int], str]] = {
    "alias": by_script("grep 'n№[a-z]' /etc/aliases"),
    "apache": by_script("ls /etc/apache2/*-enabled | grep 'n№[a-z]'"),
    "gem": by_script("ls /var/lib/gems/*/gems | grep 'n№[a-z]'"),
    "git": by_script("git -C @/w rev-parse HEAD --abbrev-ref HEAD; cat @/bare/config"),
    # Salt persists several modules in hash order.
    "kmod": by_script(
        "{ ls /site/kmod; sort /etc/modules /etc/modules-load.d/salt*.conf; } | grep 'n№[a-z]'"
    ),
    "mount": mounts,
    "npm": by_script("ls @/node_modules"),
    "postgres": postgres,
    "virtualenv": by_script(
        "ls @/env/lib/*/site-packages | grep -E 'demo|other'; grep system @/env/*.cfg"
    ),
}
