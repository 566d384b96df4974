from ucrlopt.agents.random_streams import RandomStream, make_generator
from ucrlopt.simulation.random_bits import next_word


def test_compiled_steps_draw_the_words_of_numpys_generator():
    generator = make_generator(7, RandomStream.TRANSITIONS).bit_generator
    state = generator.state["state"]["state"]
    assert [next_word(state) for _ in range(1000)] == generator.random_raw(1000).tolist()
