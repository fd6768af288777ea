import pytest

TRAINING = "Good, café!  \t 1 \nIt's bad. \t0\nnot-good BAD\t0\n"


def run_assignment(cli, directory, training, **options):
    (directory / "train.txt").write_bytes(training)
    (directory / "test.txt").write_text("good unknown\t1\nbad\t1\n")
    return cli("assignment", "train.txt", "test.txt", cwd=directory, **options)


@pytest.mark.parametrize(
    "training",
    [
        TRAINING.encode(),
        TRAINING.encode("latin-1"),
        TRAINING.replace("é", "e\u0301").encode(),
        TRAINING.replace("\n", "\r\n\r\n").encode("utf-16"),
        f"Reviews\nsentence\tlabel\n{TRAINING}".encode("utf-8-sig"),
        TRAINING.replace("\t", ";").encode(),
    ],
)
def test_the_three_files(cli, tmp_path, training):
    process = run_assignment(cli, tmp_path, training)
    header = "bad,café,good,its,notgood,classlabel\n"
    training_rows = "0,1,1,0,0,1\n1,0,0,1,0,0\n1,0,0,0,1,0\n"
    assert (tmp_path / "preprocessed_train.txt").read_text() == header + training_rows
    assert (tmp_path / "preprocessed_test.txt").read_text() == header + "0,0,1,0,0,1\n1,0,0,0,0,1\n"
    assert (tmp_path / "results.txt").read_text() == process.stdout
    assert "train.txt: accuracy 3/3 = 100.00%" in process.stdout
    assert "test.txt: accuracy 1/2 = 50.00%" in process.stdout


@pytest.mark.parametrize("line", ["no label, out of 1\n", "five stars\t5\n"])
def test_a_bad_line_is_named(cli, tmp_path, line):
    assert "line 4" in run_assignment(cli, tmp_path, (TRAINING + line).encode(), status=1).stderr
    assert not (tmp_path / "results.txt").exists()


def test_the_worked_example(cli, corpora, tmp_path):
    files = [corpora / "assignment" / name for name in ("trainingSet.txt", "testSet.txt")]
    printed = cli("assignment", *files, "--out", tmp_path).stdout
    assert all(figure in printed for figure in ("1359 words", "477/499", "374/497"))
