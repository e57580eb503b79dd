"""Ways in which a crawl damages a sentence. Each takes a sentence and a random generator.

They imitate the causes, such as a wrong decoder or a tag stripper, and share no code or table with the rules.
"""

import html
import re
import unicodedata
from html.entities import codepoint2name
from xml.etree import ElementTree

TAGS = ["a", "b", "i", "u", "p", "em", "strong", "span", "div", "li", "td", "h1", "h3", "font", "sup", "small"]
TAGS += ["blockquote", "option", "label", "seg", "g", "o:p", "TD", "B"]
ATTRIBUTES = [{}, {}, {"class": "post-title"}, {"href": "/news?id=7"}, {"style": "color: red", "id": "x1"}]
HOSTS = ["example", "seznam", "bbc", "le-monde", "shop24", "wikipedia", "my.blog", "news.yahoo", "t"]
# The most common domains, the first few about as often as the web has them.
DOMAINS = ["com"] * 12 + ["org", "net"] * 2
DOMAINS += ["ru", "de", "co.uk", "com.br", "jp", "fr", "it", "pl", "cz", "in", "edu", "gov", "io", "info", "nl", "es"]


def _pieces(text):
    """Words with their spaces, or runs of three characters where the script has few spaces."""
    return re.findall(r"\S+\s*" if text.count(" ") * 15 > len(text) else r".{1,3}", text)


def _around(text, random, least=1, most=4):
    pieces = _pieces(text)
    count = min(random.randint(least, most), len(pieces))
    first = random.randint(0, len(pieces) - count)
    return "".join(pieces[:first]), "".join(pieces[first : first + count]), "".join(pieces[first + count :])


def _inserted(text, random, inserted):
    before, middle, after = _around(text, random)
    return f"{before}{middle.rstrip()} {inserted} {after}".strip()


def element(text, random):
    before, middle, after = _around(text, random)
    node = ElementTree.Element(random.choice(TAGS), random.choice(ATTRIBUTES))
    node.text = middle
    return before + ElementTree.tostring(node, "unicode") + after


def element_cut_by_a_line_break(text, random):
    tag = random.choice(TAGS)
    return random.choice([f"{text}</{tag}>", f"<{tag}>{text}", f'{text} <{tag} class="a', f'title="Home">{text}'])


def lone_tag(text, random):
    tags = ["<br>", "<br />", "<BR/>", "<hr noshade>", "<img src=a.png>", "<!-- ad -->", "<input disabled>", "< br >"]
    return _inserted(text, random, random.choice(tags))


def entities(text, random):
    return random.choice(
        [
            html.escape(text),
            text.encode("ascii", "xmlcharrefreplace").decode(),
            "".join(f"&{codepoint2name[ord(c)]};" if ord(c) in codepoint2name else c for c in text),
            text.replace(" ", "&nbsp;", 1),
            re.sub(r"[.,]", lambda mark: random.choice(["&period;", "&comma;", f"&#x{ord(mark[0]):X};"]), text),
        ]
    )


def forum_or_wiki(text, random):
    before, middle, after = _around(text, random)
    form = random.choice(["[b]%s[/b]", "[URL=x]%s[/URL]", "[[%s]]", "[[Page|%s]]", "{{cite|%s}}", "[quote]%s"])
    return before + form % middle + after


def _misread(text, random):
    page = random.choice(["cp1252", "cp1252", "latin1", "cp1250", "latin2", "cp1251", "mac-roman", "cp437", "cp1254"])
    return text.encode().decode(page, random.choice(["replace", "ignore"]))


def wrong_decoder(text, random):
    return _misread(text, random)


def wrong_decoder_twice(text, random):
    return _misread(_misread(text, random), random)


def wrong_decoder_in_part(text, random):
    before, middle, after = _around(text, random, 2, 6)
    return before + _misread(middle, random) + after


def legacy_bytes_as_utf8(text, random):
    page = random.choice(["cp1252", "cp1250", "cp1251", "shift-jis", "gbk", "cp1256"])
    try:
        return text.encode(page).decode(errors="replace")
    except UnicodeEncodeError:
        return text


def _host(random):
    return f"{random.choice(HOSTS)}.{random.choice(DOMAINS)}"


def link(text, random):
    start = random.choice(["http://", "https://", "https://www.", "www.", "ftp://", "HTTP://WWW.", ""])
    path = random.choice(["", "/", "/a/b.html", "/?q=1&p=2", ":8080/x", "/wiki/Praha#top"])
    return _inserted(text, random, random.choice(["%s", "(%s)", "%s,"]) % (start + _host(random) + path))


def mail_address(text, random):
    return _inserted(text, random, f"{random.choice(['info', 'j.novak', 'sales_2'])}@{_host(random)}")


def _with_number(text, random, change):
    numbers = list(re.finditer(r"\d+", text))
    if not numbers:
        return text
    number = random.choice(numbers)
    zero = ord(number[0][0]) - unicodedata.decimal(number[0][0])
    changed = "".join(chr(zero + int(digit)) for digit in str(change(int(number[0]))))
    return text[: number.start()] + changed + text[number.end() :]


def other_number(text, random):
    return _with_number(text, random, lambda _: random.randrange(1, 10 ** random.randint(1, 4)))


def nearby_number(text, random):
    return _with_number(text, random, lambda number: abs(number + random.choice([-10, -3, -1, 1, 2, 7, 100])))


def reversed_number(text, random):
    return _with_number(text, random, lambda number: str(number)[::-1] if number % 10 else number + 1)


def looping_phrase(text, random):
    before, middle, after = _around(text, random, 2, 6)
    return before + (middle.rstrip() + random.choice([" ", " ", ", "])) * random.randint(2, 7) + middle + after


def looping_word(text, random):
    before, middle, after = _around(text, random, 1, 1)
    return before + (middle.rstrip() + " ") * random.randint(3, 9) + after


def doubled_phrase(text, random):
    before, middle, after = _around(text, random, 3, 8)
    return f"{before}{middle.rstrip()} {middle}{after}"


def doubled_sentence(text, random):
    return text + random.choice(["", " ", " - ", " | "]) + text


def lost_spaces(text, random):
    return "".join(text.split())


def lost_spaces_in_part(text, random):
    before, middle, after = _around(text, random, 8, 14)
    return f"{before}{''.join(middle.split())} {after}".strip()


def menu_without_its_tags(text, random):
    items = ["Home", "News", "About", "Contact", "Login", "Products", "Úvod", "Impressum", "Новини", "Search"]
    return _inserted(text, random, "".join(random.sample(items, random.randint(4, 8))))


def lost_letters(text, random):
    mark = random.choice(["", "?", "_", "*"])
    return "".join(mark if unicodedata.category(c)[0] in "LM" else c for c in text).strip() or "?"


def page_furniture(text, random):
    lines = ["* * *", "© 2019", "12.03.2018 14:05", "+420 123 456 789", "★★★☆☆", "1 | 2 | 3 »", "€ 19,99", "👍❤️", "١٢٣"]
    return random.choice(lines)


BY_RULE = {
    "markup": [element, element_cut_by_a_line_break, lone_tag, entities, forum_or_wiki],
    "mojibake": [wrong_decoder, wrong_decoder_twice, wrong_decoder_in_part, legacy_bytes_as_utf8],
    "url": [link, mail_address],
    "numbers": [other_number, nearby_number, reversed_number],
    "repeats": [looping_phrase, looping_word, doubled_phrase, doubled_sentence],
    "long_word": [lost_spaces, lost_spaces_in_part, menu_without_its_tags],
    "no_letters": [lost_letters, page_furniture],
}
