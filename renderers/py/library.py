"""What a tree's Python can import. Nothing can be added once the component is built."""

import importlib

MODULES = """
    __future__ abc argparse array ast base64 binascii bisect calendar codecs collections
    collections.abc configparser contextlib copy csv dataclasses datetime decimal difflib enum
    errno fnmatch fractions functools glob gzip hashlib heapq hmac html inspect io ipaddress
    itertools json logging math numbers operator os os.path pathlib platform pprint random re
    secrets shlex shutil socket stat statistics string struct subprocess sys tempfile textwrap time
    tomllib traceback types typing unicodedata urllib.parse uuid warnings xml.dom.minidom
    xml.etree.ElementTree yaml zlib
"""

for name in MODULES.split():
    importlib.import_module(name)
