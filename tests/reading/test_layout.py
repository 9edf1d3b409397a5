"""Where a table starts and ends, and which line has its names."""

import re

import polars as pl
import pytest

from covey import InputError

pytestmark = pytest.mark.usefixtures("either_parser")

ROWS = "".join(
    f"s{i},0.{i * 37 % 90 + 10},0.{i * 53 % 90 + 10},0.{i * 11 % 90 + 10}\n" for i in range(12)
)
BARE = re.sub(r"s\d+,", "", ROWS)
TIMED = re.sub(r"s\d+,", "2025-01-01 10:00:00,", ROWS)
UNNAMED = "column1 column2 column3"


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2\n3,4\n5,6\n", "column1 column2", 3),
        ("1.5\n2.5\n", "column1", 2),
        ("x\n1\n2\n", "x", 2),
        ("Run of the day\n\n1.5 2\n3 4\n5 1\n", "column1 column2", 3),
        ("text,tag\nPaid 5 times,a\nLost 2 cards,b\n", "text tag", 2),
        ("review\nWaited 2 hours\nWorth 5 stars to me\nNo good\n", "review", 3),
        ("1,5 2,5\n3,5 4,25\n", "column1 column2", 2),
        ("A title\n1,2,3\n4,5,7\n", UNNAMED, 2),
        ("A title\n\nx\n1\n2\n3\n", "x", 3),
        ("A title\nx,y\n1,2\n3,4\n", "x y", 2),
        ("Sales, by city, 2024\n\nx,y,z\n" + BARE, "x y z", 12),
        ("Exported,2024-01-05,\nRows,12,\nx,y,z\n" + BARE, "x y z", 12),
        ("Source,Census\n\nx,y\n1,2\n3,4\n", "x y", 2),
        ("# x y\n1.5 2\n3 4\n5 1\n", "x y", 3),
        ("# made by hand today\n1.5 2\n3 4\n5 1\n", "column1 column2", 3),
        ("# a, b; c\n" * 300 + "x,y,z\n" + BARE, "x y z", 12),
        ("a,NA,NA\nb,1,2\nc,3,4\n", UNNAMED, 3),
        ("a,,\nb,1,2\nc,3,4\n", UNNAMED, 3),
        ("n,x,y\na,,\nb,1,2\nc,3,4\n", "n x y", 3),
        ("0,1,2\n0.5,1.5,0.1\n2.5,0.3,1\n", "0 1 2", 2),
        (",0,1\n0,5,7\n1,9,3\n2,4,4\n", "column1 0 1", 3),
        (",x\n0,5\n1,9\n2,4\n", "column1 x", 3),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", "land 2019 2020", 2),
        ("Births, by land\n\nland,2019,2020\nA,1.5,2\nB,3,4\n", "land 2019 2020", 2),
        ('"x" "y"\n"1" 5.5 2\n"2" 3.5 1\n"3" 7 7\n', "column1 x y", 3),
        ("2020,2019,land\n-,-,-\n1.5,2,A\n3,4,B\n", "2020 2019 land", 2),
        ("1900,2100\n1500,2600\n3000,1700\n", "column1 column2", 3),
        ("x,x\n1,2\n3,1\n", "x x_2", 2),
        ("x,y\n--,--\n1,2\n3,1\n", "x y", 2),
        ("sample,450,550,650\n" + ROWS, "sample 450 550 650", 12),
        ("450,550,700\n" + BARE, "450 550 700", 12),
        ("dose,0.1,0.5,1\n" + ROWS, "dose 0.1 0.5 1", 12),
        ("depth,salt,oxygen\nm,PSU,umol/kg\n" + BARE, "depth salt oxygen", 12),
        ("t,ratio,v\ns,1,m/s\n" + BARE, "t ratio v", 12),
        ("a,b,c,d\nWho,Age?,Pay in crowns,Mood\n" + ROWS, "a b c d", 12),
        ("a b c d e\n" + "Ann Lee Oslo Norway 20\n" * 5, "a b c d e", 5),
        ("id,x,y,z\n" + ROWS + "\nZoe Smith,,,\n", "id x y z", 13),
        ("Kind,logger\nRows,12\nGain,2\nOffset,0\nBy,Ann\n\nx,y,z\n" + BARE, "x y z", 12),
        ("time,10,20,50\n" + TIMED, "time 10 20 50", 12),
        ("id,5%,50%,95%\n" + ROWS, "id 5% 50% 95%", 12),
        ("id,1/22/20,1/23/20,1/24/20\n" + ROWS, "id 1/22/20 1/23/20 1/24/20", 12),
        ("0,0,0\n" + BARE, UNNAMED, 13),
        ("id,h,w,v\n,cm,kg,m/s\n" + ROWS, "id h w v", 12),
        ("id,h,w,v\n,furlongs,stones,knots\n" + ROWS, "id h w v", 12),
        ("h,w,v\n[ell],(-),°C\n" + BARE, "h w v", 12),
        ("TOA5,Roof,CR6,12,os,a,3\nt,a,b,c\nTS,RN,Deg C,%\n,,Avg,Smp\n" + TIMED, "t a b c", 12),
        ("TOA5,Roof,CR6,12\nt,a,b,c\nTS,RN,Deg C,%\n,,Avg,Smp\n" + TIMED, "t a b c", 12),
        (
            "Day,Q1,Q2,Q3\nday,How old?,Your age,How far?\n{a},{b},{c},{d}\n" + TIMED,
            "Day Q1 Q2 Q3",
            12,
        ),
        ("id,a,b,c\nAnn,,,\nBob,absent,absent,absent\n" + ROWS, "id a b c", 14),
        ("id,a,b,c\nAnn,late,ill,away\n" + ROWS, "id a b c", 13),
        ("id,a,b,c\n" + "Ann,,,\n" * 20 + "Bob,late,ill,away\n" + ROWS * 3, "id a b c", 57),
        ("x,y,z\n" + BARE + "\nx,y,z\n" + BARE, "x y z", 24),
        ("h,w,v\ncm,kg,s\n" + BARE + "h,w,v\ncm,kg,s\n" + BARE, "h w v", 24),
        (",A,,B\nid,x,y,x\n" + ROWS, "id A_x A_y B_x", 12),
        ("Details,Values,,\nid,x,y,z\n" + ROWS, "id x y z", 12),
        ("x,y,z\n" + BARE + "\nMeasured at noon\nby Ann\n", "x y z", 12),
        ("x,y,z\n" + BARE + "Source: the census, 2020\n# end\n", "x y z", 12),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_names_are_told_from_titles_units_and_data(table, text, names, rows):
    frame = table(text).frame
    assert (" ".join(name.replace(" ", "_") for name in frame.columns), len(frame)) == (names, rows)


@pytest.mark.parametrize(
    "text",
    [
        "weight\n12,5\n13,25\n11,0\n",
        "0,1,2,3\n4,1,7,2\n9,9,1,0\n",
        "land,2019\nA,1.5\nB,2\n",
        "x,5,2\n1,2,3\n4,5,1\n",
        "1043,877,2210\n" + BARE,
        "450.5,550.25,700\n" + BARE,
        "name,score\nAnn,1\nBob,2\nCy,3\n\nid,x,y,z\n" + ROWS,
        "a,b\n1,2\n3,4\n5,6\n\nx,y\n1,2\n3,4\n5,6\n7,8\n",
        "a,b\n1,2\n3,4\n5,6\n\nid,x,y,z\n" + ROWS,
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_reads_two_ways_is_refused_with_options_that_work(table, text):
    with pytest.raises(InputError) as refusal:
        table(text)
    options = re.findall(r'(\w+)="?([\w,]+?)"?(?:[ .]|$)', str(refusal.value))
    assert options
    for name, value in options:
        assert len(table(text, **{name: value}).frame) >= 2


SENTENCES = [
    "I lost my card, and need 2 new ones.",
    '"Great" is not the word for it',
    "Where is my refund?",
    'The 5" screen broke; I want 20 back, please, now',
    "Must it take 3 days?",
    '"Never again, I said',
]


@pytest.mark.parametrize("first", range(len(SENTENCES)))
@pytest.mark.parametrize("header", [[], ["text"]])
def test_a_sentence_on_each_line_is_one_column(table, first, header):
    texts = (SENTENCES * 3)[first:]
    assert table("\n".join(header + texts), "a.txt").frame.rows() == [(text,) for text in texts]
    labelled = [("ab"[i % 2], text) for i, text in enumerate(texts)]
    lines = ["label\ttext"] * len(header) + ["\t".join(row) for row in labelled]
    assert table("\n".join(lines), "a.tsv").frame.rows() == labelled
    quoted = pl.DataFrame({"text": texts}).write_csv(include_header=bool(header))
    assert table(quoted).frame[:, 0].to_list() == texts


def test_words_under_the_names_are_data_until_the_option_says_otherwise(table):
    text = "Ann,Bob,Cy\nfoo,bar,baz\n" + BARE
    assert 'say header=2; if it has units, say header="1-2"' in table(text).faults["Ann"]
    assert table(text, header=2).frame.columns == ["foo", "bar", "baz"]
    found = table(text, header="1-2")
    assert (found.frame.shape, found.faults) == ((12, 3), {})
    assert len(table("h,w,v\ncm,kg,s\n" + BARE, header="1-1").frame) == 13


def test_the_header_may_be_given_far_down(table):
    text = "".join(f"note {i}; of no use\n" for i in range(200)) + "x,y,z\n" + BARE
    assert table(text, header=201).frame.shape == (12, 3)
    with pytest.raises(InputError, match="no names on line 300"):
        table(text, header=300)
    with pytest.raises(InputError, match='is "top"'):
        table(text, header="top")


def test_one_row_under_the_fitted_files_heading(table):
    heading = "TOA5,Roof,CR6,12\nt,a,b,c\nTS,RN,Deg C,%\n,,Avg,Smp\n"
    found = table(heading + TIMED.splitlines()[0], like=table(heading + TIMED))
    assert found.frame.drop("t").rows() == [(0.1, 0.1, 0.1)]
    fitted = table("id,450,550,650\n" + ROWS)
    assert table("id,450,550,650\nq,455,600,610\n", like=fitted).frame.shape == (1, 4)


def test_a_cells_line_is_counted_past_what_was_passed_over(table):
    text = "Title\n\nx,y,z\ncm,kg,s\n" + BARE + "\nx,y,z\n1,oops,2\n"
    assert 'line 19, column "y"' in table(text).faults["y"]
