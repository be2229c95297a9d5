"""Numbers, and yes or no, in the styles of chat models. The replies are model-written and model-labelled."""

import pytest

from embench.parsing.estimates import estimate_evidence
from embench.parsing.yes_no import yes_no_evidence

COUNT = "How many chair(s) are in this room?"
SIZE = "How long is the longest dimension (length, width, or height) of the table, in centimeters?"
DISTANCE = "From their closest points, how far is the sofa from the stove (in meters)?"
AREA = "What is the size of this room (in square meters)? \nIf several rooms are shown, give their sum."

COUNTS = [
    ("I see 2 chairs by the table and 2 by the wall, so there are 4 chairs in total.", 4),
    ("There are 3 chairs at the table and 1 at the desk. That makes 4 in total.", 4),
    ("With two by the window and two at the desk, the room has a total of four chairs.", 4),
    ("Counting the chairs on each side: 2 + 2 = 4", 4),
    ("Two chairs are at the table, and two more stand by the wall: 2 + 2 = 4 chairs.", 4),
    ("There are 4 chairs in total: 3 at the table and 1 at the desk.", 4),
    ("There are **4 chairs** in this room: three around the dining table and one by the desk.", 4),
    ("There are four chairs in the room. Two are by the table, and two are near the window.", 4),
    ("I can see 4 chairs (3 dining chairs and 1 office chair).", 4),
    ("I count 5 chairs, including 1 armchair.", 5),
    ("A total of 4 chairs, 2 of which are red.", 4),
    ("There are 2 tables and 6 chairs in the room.", 6),
    ("Chairs seen:\n\n1. A black office chair\n2. A wooden chair\n3. A red armchair\n\nTotal: 3 chairs", 3),
    ("- Dining area: 4 chairs\n- Desk: 1 chair\n\n**Total: 5**", 5),
    ("- Dining area: 4 chairs\n- Desk: 1 chair\n\nSo there are 5 chairs.", 5),
    ("There are 5 chairs:\n- Dining area: 4\n- Desk: 1", 5),
    ("I see 3 chairs at first, and later 2 more. In total, there are 5 chairs.", 5),
    ("There are 2 chairs on the left and 3 on the right, 5 altogether.", 5),
    ("There are 2 chairs on the left and 3 on the right, making 5 chairs in all.", 5),
    ("One chair is at the desk and another is by the bed. Therefore, there are two chairs in the room.", 2),
    ("There are 3 chairs at the table. Another one by the door brings the total to 4.", 4),
    ("The total number of chairs is 4, of which 2 are partly hidden.", 4),
    ("Based on the video, there appear to be **two** chairs in this room.", 2),
    ("At 0:05 a chair appears, and at 0:12 another. So I count 2 chairs.", 2),
    ("There is only one chair in the room.", 1),
    ("There are no chairs in this room.", 0),
    ("There are no chairs by the door, but 3 are at the table.", 3),
    ("房间里一共有4把椅子。", 4),
    ("There are 2 chairs by the table and 3 by the wall.", None),
    ("There are 2 chairs by the table. There are 3 chairs by the wall.", None),
    ("I see 2 chairs in the room near the desk and 3 by the wall.", None),
    ("So I see 2 chairs at the table. I see 1 by the door.", None),
    ("I see 2 chairs at the table. Later I see 1 more by the door.", None),
    ("There are 6 chairs, so the table seats 8.", None),
    ("3 chairs, so one person is left standing", None),
    ("There are 3 or 4 chairs in total.", None),
    ("I see 2 by the table and 1 or 2 by the wall, so there are 3 or 4 chairs in total.", None),
    ("There are more than 4 chairs in total.", None),
    ("There is no way to count the chairs.", None),
    ("I see 3 tables in total, but I cannot count the chairs.", None),
]
SIZES = [
    ("The table is 120 cm long, 60 cm wide and 75 cm high.", 120),
    ("The table is about 60 cm wide, 50 cm deep, and 75 cm tall.", 75),
    ("The table measures roughly 120 x 60 x 75 cm.", 120),
    ("It is approximately 1.2 m × 0.6 m × 0.75 m.", 120),
    ("It is 1.2 m long and 75 cm high.", 120),
    ("Length: 120 cm\nWidth: 60 cm\nHeight: 75 cm", 120),
    ("- **Length:** ~120 cm\n- **Width:** ~60 cm\n- **Height:** ~75 cm\n\nThe longest dimension is **120 cm**.", 120),
    ("It has a length of about 120 cm, a width of 60 cm and a height of 75 cm.", 120),
    ("The longest dimension of the table is its length, approximately 150 centimeters.", 150),
    ("The longest dimension is about 150 cm. Its height is about 75 cm.", 150),
    ("The table's longest side is around 140 cm, while its width is about 80 cm.", 140),
    ("A door is about 200 cm high. The table is a bit over half of that, so about 110 cm.", 110),
    ("The door is 200 cm high and the table is 120 cm long.", 120),
    ("Dining tables are typically 150-180 cm long. This one looks to be about 160 cm.", 160),
    ("The chair is about 45 cm wide, and three fit along the table: 3 × 45 = 135 cm.", 135),
    ("The table is 120 cm long and 60 cm wide.\n\nAnswer: 130", 130),
    ("I'd estimate the table at about 4 feet, or roughly 122 cm.", 122),
    ("Approximately 180 centimeters (1.8 meters).", 180),
    ("The table is approximately 120 centimeters in length.", 120),
    ("The table is 120-150 cm long, 60 cm wide and 75 cm high.", None),
    ("The table is 120 cm long, a bit shorter than the sofa, which is 200 cm wide.", 120),
    ("Door height: 200 cm\nTable length: 120 cm", 120),
    ("The longest side is about 120-140 cm. I'll go with 130 cm.", 130),
    ("Somewhere between 120 and 150 cm.", None),
]
DISTANCES = [
    ("The sofa is about 2 m long. The distance between the sofa and the stove is approximately 2.9 meters.", 2.9),
    ("The distance between the sofa and the stove is about 2.9 meters. The sofa is about 2 m long.", 2.9),
    ("The sofa and the stove are about 3 meters apart.", 3),
    ("The stove is roughly 2.5 meters away from the sofa.", 2.5),
    ("The sofa is approximately 1.8 m from the stove.", 1.8),
    ("They're about 10 feet apart, which is roughly 3 meters.", 3),
    ("Each floor tile is about 0.5 m, and there are 6 tiles between them, so the distance is about 3 m.", 3),
    ("Using the door (about 0.9 m wide) as a reference, I estimate the distance to be **2.7 meters**.", 2.7),
    ("The sofa is 2 m long, and the stove is about 3.5 m away.", 3.5),
    ("The stove is about 3.5 m away, behind a table that is about 1 m wide.", 3.5),
    ("I can't measure it exactly, but it looks like about 2 meters.", 2),
    ("$d = \\sqrt{3^2 + 4^2} = 5$ m", 5),
    ("Estimated distance: ~1.5 m", 1.5),
    ("About one and a half meters.", 1.5),
    ("Roughly half a meter.", 0.5),
    ("They are separated by about 2 meters.", 2),
    ("The distance is about 3 m, so the room must be 5 m across.", 3),
    ("The stove is 4 m away from the camera.", None),
    ("The sofa is 1 m from the table and the table is 2 m from the stove.", None),
    ("They are 2 to 3 meters apart.", None),
    ("The sofa is about 2 m long, but I cannot tell how far the stove is.", None),
    ("I'm unable to determine the distance from these images.", None),
]
AREAS = [
    ("The room is about 6 m x 4.4 m = 26.4 square meters.", 26.4),
    ("The room appears to be about 5 meters long and 4 meters wide, giving an area of roughly 20 square meters.", 20),
    ("The room is approximately 20 square meters (about 5 m × 4 m).", 20),
    ("I estimate about 20 m², since it is roughly 5 m long and 4 m wide.", 20),
    ("**Length:** 5 m\n**Width:** 4 m\n**Area:** 5 × 4 = **20 m²**", 20),
    ("The bedroom is about 12 m² and the bathroom about 4 m², so the combined space is 16 m².", 16),
    ("The bedroom is about 12 m² and the bathroom about 4 m², 16 m² in total.", 16),
    ("The total area is about 35 square meters: 25 for the living room and 10 for the kitchen.", 35),
    ("The space is about 35 m² in total. The kitchen is about 10 m².", 35),
    ("\\[ A = 4.5 \\times 4 = 18 \\text{ m}^2 \\]", 18),
    ("Rooms like this are usually 15-25 square meters. My best estimate is 20.", 20),
    ("It's around 215 square feet, or 20 square meters.", 20),
    ("Approximately 25 sqm.", 25),
    ("The room is about 5 meters long and 4 meters wide.", None),
    ("The room is about 5 m by 4 m.", None),
    ("The room is about 5 meters long.", None),
    ("Around 20-25 square meters.", None),
]


@pytest.mark.parametrize(
    ("question", "cases"),
    [(COUNT, COUNTS), (SIZE, SIZES), (DISTANCE, DISTANCES), (AREA, AREAS)],
    ids=["count", "size", "distance", "area"],
)
def test_numbers(question, cases):
    assert [(reply, estimate_evidence(reply, question).answer) for reply, _ in cases] == cases


def test_a_reply_that_is_cut_off_counts_if_it_has_named_the_answer_with_its_unit():
    assert estimate_evidence("The distance is about 2.5 meters, based on the", DISTANCE, cut=True).answer == 2.5
    assert estimate_evidence("The distance is about 2", DISTANCE, cut=True).answer is None
    assert estimate_evidence("The table is 60 cm wide and", SIZE, cut=True).answer is None


YES_OR_NO = [
    ("Yes, the cup can fit to the left of the bowl, as there are no obstacles.", "yes"),
    ("**Yes** - there is enough free space.", "yes"),
    ("Yes it can.", "yes"),
    ("Yes and it fits easily.", "yes"),
    ("Yes, and no other object is in the way.", "yes"),
    ("Looking at the image, yes, the lamp is above the desk.", "yes"),
    ("There is no clutter on that side, so yes.", "yes"),
    ("I would say yes, although the gap is narrow.", "yes"),
    ("Can the cup fit there? Yes.", "yes"),
    ("You asked for yes or no. The answer is yes.", "yes"),
    ("1. Is there a gap? Yes.\n2. Is it wide enough? No.\n\n**Answer: No**", "no"),
    ("No, it can't. The shelf is full.", "no"),
    ("No it cannot.", "no"),
    ("No, there is no room.", "no"),
    ("The chair is in front of the desk, not behind it.\n\nNo.", "no"),
    ("Based on the image, no, the box would not fit.", "no"),
    ("The answer is **no** because the gap is too small.", "no"),
    ("At first I thought yes, but the gap is too small, so no.", "no"),
    ("Unfortunately, no.", "no"),
    ("Yes and no.", None),
    ("No and yes.", None),
    ("Well, yes and no: it depends on how you turn it.", None),
    ("Yes and no. It fits upright, but not on its side.", None),
    ("The answer is both yes and no.", None),
    ("Answer: yes and no", None),
    ("Maybe yes, maybe no.", None),
    ("Neither yes nor no.", None),
    ("Yes\nNo", None),
    ("No\nYes", None),
    ("Yes, no", None),
    ("I can't say yes.", None),
    ("I cannot give a yes or no answer from this picture.", None),
    ("If it is upright, yes. Otherwise, no.", None),
    ("No one could tell from this angle.", None),
    ("The cup fits with no trouble.", None),
    ("The cup cannot fit there.", None),
]


def test_yes_or_no():
    assert [(reply, yes_no_evidence(reply).answer) for reply, _ in YES_OR_NO] == YES_OR_NO
