def test_a_chain_stores_each_step_once_and_outlasts_its_first_ids():
    now = [0]
    store = ResponseStore(lambda: now[0])
    store.bound(2**20, 60)
    items = [{"text": "x" * 100_000}]
    Shelf(store, b"").keep("0", items, [])
    for step in range(1, 100):
        now[0] += 10
        shelf = Shelf(store, b"")
        assert shelf.conversation(str(step - 1)) == items
        items = [*items, {"step": step}]
        assert shelf.keep(str(step), items, [])
    assert 100_000 < store.held < 150_000
    now[0] += 60
    assert (store.get((b"", "response 99")), store.held) == (None, 0)


def test_the_owner_who_holds_the_most_makes_room():
    store = ResponseStore()
    store.bound(10_000, 60)
    store.put((b"ann", "hers"), b"x" * 1000)
    for number in range(50):
        store.put((b"bob", str(number)), b"x" * 1000)
    assert store.get((b"ann", "hers")) and store.get((b"bob", "49")) and not store.get((b"bob", "0"))


def test_recalled_history_takes_room_as_a_body_would(start):
    gateway = start(config={"limits": {"body_megabytes": 0.01, "held_megabytes": 0.03}})
    long = [{"role": "user", "content": "x" * 9000}]
    first = post(gateway, input=long).json()["id"]
    gateway.backend.play(Output(wait=1))
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: post(gateway, previous_response_id=first).status_code, range(4))
    assert sorted(statuses) == [200, 200, 429, 429]
