from rawgate.backends.base import Completion


def test_images_follow_their_tags_where_a_template_moved_them():
    completion = Completion(prompt="a[img-1]b[img-0]", max_tokens=1, images=("first", "second"))
    assert completion.placed("<{}>".format) == ("a<0>b<1>", ["second", "first"])
