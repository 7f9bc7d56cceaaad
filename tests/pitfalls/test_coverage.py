"""Each row of the list of pitfalls, in its order, and the tests that hold it.

A test outside this folder is of a row that happens behind the front doors, or at its full size.
"""

import re

from support.services import ROOT, shared

ROWS = {
    "Isolation": [
        "two_tenants_with_the_same_user_see watch_gives_a_scopes_own every_route_is_tried",
        "a_separator_in_a_name",
        "metadata_and_filters_do_not",
        "anothers_id_is_as_unknown",
        "two_users_may_send",
        "sixteen_threads the_async_client_serves_many_tasks",
        "a_missing_user_is_never",
        "unusual_user_ids",
    ],
    "Deletion": [
        "erasing_a_user_leaves erasing_a_user_takes_hot_and_cold",
        "a_fact_goes_with_its_last",
        "nothing_erased_returns a_rebuild_to_an_earlier_time",
        "a_result_that_comes_after_its_message",
        "nothing_erased_returns events_that_the_group_drops_or_repeats",
        "erased_text_is_in_no_file_of_the_directory erased_text_leaves_every_file",
        "nothing_erased_returns",
        "without_berlin_there_is_no_home",
        "a_forgotten_fact_leaves_recall",
    ],
    "Silent loss": [
        "a_bad_answer_is_retried an_answer_that_stays_bad",
        "a_worker_rejects_and_counts_ids",
        "a_write_to_a_store_that_is_down a_write_raises_while a_prompt_waits_in_the_outbox",
        "the_last_sentence_of_a_200_kb",
        "any_text_is_stored",
        "parts_and_tool_calls",
        "an_event_on_the_wrong_partition",
        "an_unreadable_record_is_dead_lettered a_bad_line_is_named",
    ],
    "Junk": [
        "a_system_prompt_leaves",
        "a_conversation_that_is_sent_whole",
        "our_own_context_block",
        "what_others_like",
        "what_is_supposed_played_or_pasted",
        "secrets_are_masked_whichever a_secret_reaches_no_file",
    ],
    "Stale and wrongly retired facts": [
        "seven_engineers",
        "a_moved_flight",
        "a_retired_fact_has_its_reason",
        "two_allergies",
        "a_value_that_comes_back",
        "a_late_message_fills",
        "near_opposites",
        "a_value_changed_fifty_times",
        "a_date_in_the_future",
        "a_failed_move_leaves_the_file",
        "eight_writers",
    ],
    "Time, language and filters": [
        "tomorrow_is_the_next_day",
        "a_time_is_read_one_way",
        "a_word_is_found_inside",
        "two_conditions_both_apply",
        "a_thousand_memories",
        "metadata_and_pin_outlive",
        "another_embedder_is_refused_with another_embedder_is_refused_until",
    ],
}


def test_every_row_has_its_place():
    sections = shared("cases/pitfalls.md").read_text().split("\n## ")[1:]
    counts = {s.partition("\n")[0]: len(re.findall(r"^\| ", s, re.MULTILINE)) - 1 for s in sections}
    assert counts == {title: len(rows) for title, rows in ROWS.items()}


def test_every_test_that_is_named_exists():
    source = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    named = [name for rows in ROWS.values() for row in rows for name in row.split()]
    assert [name for name in named if f"def test_{name}" not in source] == []
