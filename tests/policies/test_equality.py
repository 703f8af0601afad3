from cutline.policies import APT, LSA, Auto, Uniform


def test_policies_are_equal_only_to_their_own_kind():
    assert len({Auto(), Uniform(), LSA(0.05), APT(0.05), LSA(0.05)}) == 4
    assert LSA(0.05) != APT(0.05)
    assert all([Auto(), Uniform()])
