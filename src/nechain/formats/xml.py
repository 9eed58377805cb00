"""XML, read one element at a time, with no entities and no deep nesting."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.parsers import expat

from nechain.formats import limits
from nechain.formats.files import File
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line

_CHUNK_BYTES = 2**20
_ROOT = re.compile(rb"<(?:\w+:)?(gexf|graphml)[\s/>]")
_STARTS_AS_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|!|(\w+:)?(gexf|graphml)[\s/>])")


class Element(NamedTuple):
    """An element, without its namespace. It has children and text only if it was read whole."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list[Element]
    text: list[str]

    def descendants(self) -> Iterator[Element]:
        """The elements inside this one, at any depth."""
        for child in self.children:
            yield child
            yield from child.descendants()


def xml_format(file: File) -> str | None:
    """Whether a file is "gexf", "graphml" or some other "xml". None if it is not XML."""
    if not _STARTS_AS_XML.match(file.data) and file.suffix not in (".gexf", ".graphml"):
        return None
    root = _ROOT.search(file.data)
    return root[1].decode() if root else "xml"


def elements(file: File, whole: tuple[str, ...]) -> Iterator[Element]:
    """Each element in turn. Those with a tag in `whole` come with their content, the rest bare."""
    parser = expat.ParserCreate()
    ready: list[Element] = []
    collecting: list[Element] = []
    depth = 0

    def opened(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.XML_DEPTH:
            raise TooLargeError(
                f"{file.name}, line {parser.CurrentLineNumber}: elements nest deeper than the "
                f"limit of {limits.XML_DEPTH}"
            )
        element = Element(name.rpartition(":")[2], attributes, parser.CurrentLineNumber, [], [])
        if collecting:
            collecting[-1].children.append(element)
        if collecting or element.tag in whole:
            collecting.append(element)
        else:
            ready.append(element)

    def closed(name: str) -> None:
        nonlocal depth
        depth -= 1
        if collecting:
            element = collecting.pop()
            if not collecting:
                ready.append(element)

    def take_text(text: str) -> None:
        if collecting:
            collecting[-1].text.append(text)

    def declared(*entity: object) -> None:
        raise InputError(
            f"{file.name}, line {parser.CurrentLineNumber}: declares an XML entity, "
            "and entities are never expanded"
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = opened, closed
    parser.CharacterDataHandler = take_text
    parser.EntityDeclHandler = parser.SkippedEntityHandler = declared
    data = file.data.lstrip()
    try:
        for start in range(0, len(data) + 1, _CHUNK_BYTES):
            parser.Parse(data[start : start + _CHUNK_BYTES], start + _CHUNK_BYTES > len(data))
            yield from ready
            ready.clear()
    except InputError, TooLargeError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"{file.name}: is not well-formed XML ({first_line(error)})") from None


def required(element: Element, attribute: str, file: File) -> str:
    """An attribute that the element must have."""
    value = element.attributes.get(attribute)
    if not value:
        raise InputError(f"{file.name}, line {element.line}: the {element.tag} has no {attribute}")
    return value
