"""The tutorials again, with every new tensor on a GPU."""

import pytest

import rushlight as torch
from tests import test_tutorials as tutorials

LESSONS = "creation arithmetic views_share_memory indexing reductions products"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("lesson", LESSONS.split())
def test_lesson(lesson):
    with torch.device("cuda"):
        getattr(tutorials, f"test_{lesson}")()
