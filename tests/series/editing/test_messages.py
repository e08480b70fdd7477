from ebmend.series.editing import messages


def test_trailer_is_read_without_the_space_around_its_name():
    name = "a" + " " * 200_000 + "b"
    assert messages.read_message(f"Shout.\n\nebmend-patch:  {name} \t\nEbmend-Patch: \n") == ("Shout.", [name])


def test_endless_credit_is_cut():
    assert len(messages.author_of(b"Author: " + b"a" * 1_000_000, 0).name) == 1000
