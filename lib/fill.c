#include "lib/fill.h"

#define EVEN_ABOVE 3
#define MULTIPLES_ABOVE 16

static unsigned even_team(unsigned threads)
{
	return threads > EVEN_ABOVE ? threads & ~1U : threads;
}

static unsigned best_team(unsigned threads)
{
	for (unsigned unit = 8; threads > MULTIPLES_ABOVE && unit >= 4; unit /= 2)
		if (threads % unit * 10 < threads)
			return threads - threads % unit;
	return even_team(threads);
}

static unsigned round_with(const Bid *bid, unsigned cores, unsigned (*team)(unsigned threads))
{
	unsigned step = MAX(bid->step, 1U);

	if (cores >= bid->most || cores <= step + bid->spare)
		return MIN(cores, bid->most);
	return MAX(step * team((cores - bid->spare) / step) + bid->spare, MIN(cores, bid->floor));
}

unsigned bid_round(const Bid *bid, unsigned cores)
{
	return round_with(bid, cores, best_team);
}

static unsigned next_size(const Bid *bid)
{
	unsigned cores = MAX(bid->cores + 1, bid->floor);

	while (cores < bid->most && round_with(bid, cores, even_team) != cores)
		cores++;
	return cores;
}

static int urgency(const Bid *bid)
{
	return bid->holds_floor && bid->cores < bid->floor ? 2 : bid->cores < bid->knee;
}

static bool comes_before(const Bid *a, const Bid *b)
{
	if (urgency(a) != urgency(b))
		return urgency(a) > urgency(b);
	if (urgency(a) == 2)
		return false;
	if (a->users_first->users_cores != b->users_first->users_cores)
		return a->users_first->users_cores < b->users_first->users_cores;
	return a->cores * b->weight < b->cores * a->weight;
}

void fill(Bid *bids, size_t count, TakeCores take, void *userdata)
{
	ARRAY_FOREACH(bid, bids, count) {
		bid->cores = bid->users_cores = 0;
		bid->closed = bid->most == 0;
		for (bid->users_first = bids; bid->users_first->user != bid->user;)
			bid->users_first++;
	}
	for (;;) {
		Bid *next = NULL;
		unsigned more;

		ARRAY_FOREACH(bid, bids, count)
			if (!bid->closed && (!next || comes_before(bid, next)))
				next = bid;
		if (!next)
			return;
		more = next_size(next) - next->cores;
		if (!take(next, more, userdata))
			more = 0;
		next->cores += more;
		next->users_first->users_cores += more;
		next->closed = more == 0 || next->cores >= next->most;
	}
}
