"""The parts that units are made of, in their usual spellings. units.py puts them together.

Spellings are separated by "|", and the first is the symbol. Letter case, plurals and spacing need not be listed.
"""

from typing import NamedTuple

PREFIXES = ("μ|u|micro|微", "m|milli|毫", "k|kilo|千", "M|mega|兆")
# These take any of the prefixes.
METRIC_UNITS = """
A|ampere|amp|安培|安
V|volt|伏特|伏
W|watt|瓦特|瓦
Ω|ohm|欧姆|欧
Pa|pascal|帕斯卡|帕
Hz|hertz|赫兹|赫
g|gram|gramme|gm|克
L|liter|litre|ltr|lt|升
m|meter|metre|mtr|米
N|newton|牛顿|牛
s|second|sec|秒
bar|巴
Wh|W hr|W hour|watt hour|watt hr|watt h|瓦时|瓦小时
Ah|A hr|ampere hour|amp hour|安时
VA|volt ampere|volt amp|伏安
N·m|newton meter|newton metre|牛米
"""
OTHER_UNITS = """
°C|C|oC|Celsius|celcius|centigrade|摄氏度
°F|F|Fahrenheit|farenheit|华氏度
K|kelvin
°|degree|deg|度
%|percent|per cent|percentage|pct
cm|centimeter|centimetre|厘米|公分
dm|decimeter|decimetre|分米
km|公里
μm|micron
cL|centiliter|centilitre
dL|deciliter|decilitre
hPa|hectopascal|百帕
kg|kilo|kgf|kilogram force|公斤
kΩ|kilohm
MΩ|megohm
mL|cc
mbar|mb
t|tonne|metric ton|吨
gal|gallon|加仑
in|inch|inches|"|''|′′|英寸
ft|foot|feet|′|英尺
yd|yard
mi|mile|英里
lb|pound|lbf|pound force|磅
oz|ounce|盎司
fl oz|fluid ounce
atm|atmosphere
Torr
kn|kt|knot
dB|decibel|分贝
lx|lux
min|minute|分钟|分
h|hr|hour|小时|时
"""
# Each abbreviation, spelled out in parts.
ABBREVIATIONS = {
    "psi": "lb/in2",
    "psig": "lb/in2 gauge",
    "psia": "lb/in2 absolute",
    "barg": "bar gauge",
    "bara": "bar absolute",
    "kph|kmh|kmph": "km/h",
    "mph": "mi/h",
    "rpm": "rev/min",
    "bpm": "beat/min",
    "lpm": "L/min",
    "lph": "L/h",
    "gpm": "gal/min",
    "gph": "gal/h",
    "cfm": "ft3/min",
    "cf": "ft3",
    "cbm|立方": "m3",
    "RH": "% RH",
    "dBA|dB(A)": "dB",
}


class Qualifier(NamedTuple):
    """Words before or after a unit that say more about it, such as the "AC" of "V AC".

    Args:
        topic: Two units differ if they have different qualifiers on one topic. None marks words that change nothing.
        pattern: Its spellings, the longer first.
        units: A pattern for the symbols that it goes with.
    """

    topic: str | None
    pattern: str
    units: str


_ELECTRIC = r"[μmkM]?[VA]"
_PRESSURE = r"lb/in2|[μmhkM]?(?:Pa|bar)|kg/cm2"
_COMPASS_POINT = r"(?-i:[NSEW]{1,3})|(?:(?:north|south|east|west)[ -]?){1,3}"
QUALIFIERS = (
    Qualifier("current", r"a\.?c\.?|alternating current|交流", _ELECTRIC),
    Qualifier("current", r"d\.?c\.?|direct current|直流", _ELECTRIC),
    Qualifier(None, r"rms", _ELECTRIC),
    Qualifier("share", r"rel(?:ative|\.)?|r\.? ?[hf]\.?|humidity|feuchte", "%"),
    Qualifier("share", r"sp ?o2|oxygen saturation", "%"),
    Qualifier("count", r"(?:revolution|rev|rotation|round|turn)s?|tr|r|u|转", "1/.+"),
    Qualifier("count", r"(?:heart ?)?beats?|次", "1/.+"),
    Qualifier(None, r"pr|pulse", "1/min"),
    Qualifier("measure", r"u\.?s\.?", r"gal.*|fl oz"),
    Qualifier("measure", r"imp(?:erial|\.)?|uk", r"gal.*|fl oz"),
    Qualifier(None, r"standard|normal", r"(?:m?L|m3|ft3)/.+"),
    Qualifier("zero", r"gauge", _PRESSURE),
    Qualifier("zero", r"abs(?:olute)?", _PRESSURE),
    Qualifier(None, r"°|deg(?:rees?|\.)?", "°C|°F|K"),
    Qualifier(None, _COMPASS_POINT, "°"),
)
