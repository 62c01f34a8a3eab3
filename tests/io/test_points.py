import numpy as np
import pytest

from ardepth.io.points import read_points

POINTS = [[10, 20, 1.5], [300, 7, 12.25]]


def read(tmp_path, text, **options):
    (tmp_path / "points.csv").write_bytes(text.encode())
    return read_points(tmp_path / "points.csv", **options).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "u,v,depth\n10,20,1.5\n300,7,12.25",
        "10,20,1.5\n300,7,12.25\n",
        "\ufeffU;V;Depth\r\n10;20;1,5\r\n;;\r\n\r\n300;7;12,25\r\n",
        "10;20;1,5\n300;7;12,25\n",
        "Scan 3, hall, 2024\n\nu,v,depth\n10,20,1.5\n300,7,12.25\n",
        "Scan of hall\n10,20,1.5\n300,7,12.25\n",
        'u,v,depth\n"10","20","1,5"\n"300","7","12,25"\n',
        "Depth (m)\trow\tcol\tnote\n1.5\t20\t10\tdoor\n12.25\t7\t300\t\n",
        ",x,y,z,u,v\n0,9,9,1.5,10,20\n1,9,9,12.25,300,7\n",
        "# u v depth\n1.0e1  2.0e1 1.5e0\n 300 7\t12.25\n",
        "u,v,depth\npx,px,m\n10,20,1.5\n300,7,12.25",
        "sep=;\nu;v;depth_m;\n10;20;1.5;\n300;7;12.25;\n",
    ],
)
def test_saved_forms_equal_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == POINTS


def test_an_empty_depth_is_no_measurement(tmp_path):
    assert np.isnan(read(tmp_path, "u,v,depth\n1,2,\n3,4,N/A\n")).tolist() == 2 * [[0, 0, 1]]


def test_thousands_are_not_guessed(tmp_path):
    text = "u;v;depth\n1;2;987\n3;4;1.234\n"
    with pytest.raises(ValueError, match="line 3: 1.234 .* --decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal="comma")[1][2] == 1234
    assert read(tmp_path, text, decimal="point")[1][2] == 1.234
    assert read(tmp_path, "u;v;depth\n1;2;1.234,5\n")[0][2] == 1234.5
    assert read(tmp_path, "u;v;depth\n1;2;1,234\n")[0][2] == 1.234
    assert read(tmp_path, "u;v;depth\n1;2;1\xa0234,5\n")[0][2] == 1234.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u,v,depth\n10,20,1,5\n", "line 2 has 4 cells"),
        ("u,v,depth\n10,20,1.5\n11,2", "line 3 has 2 cells"),
        ("u,v,depth\n10,20,far\n", "line 2: 'far' is not a number"),
        ("u;v;depth\n1;2;1.5\n3;4;2,5\n", "line 3: '2,5'"),
        ('u,v,depth\n1,2,"1,234"\n', "--decimal"),
        ("1,10,20,1.5\n", "name the columns"),
        ("range,line,sample\n1.5,20,10\n", "name the columns"),
        ("u,v,depth,Depth\n1,2,3,4\n", "two columns"),
        ("u,v,depth\n", "no points"),
        ("some words\n", "no columns"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=f"points.csv: .*{cause}"):
        read(tmp_path, text)
