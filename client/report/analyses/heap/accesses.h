/* Checks each access against the blocks, and adds what is wrong to the ledger's findings. */
#pragma once

#include "client/model/heap/ledger.h"

struct checker;

struct checker *checker_new(struct ledger *ledger);

/* Gives the events to the ledger too. Unless is_selected, the accesses are not checked. */
void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected);
void checker_finish(struct checker *checker);
