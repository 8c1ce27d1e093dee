def reason_to_skip(test, case):
    return None
