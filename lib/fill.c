#include "lib/fill.h"

#define EVEN_ABOVE 3
#define MULTIPLES_ABOVE 16

typedef enum Urgency {
	URGENCY_NONE,
	URGENCY_PAST_KNEE,
	URGENCY_USUAL,
	URGENCY_FLOOR,
} Urgency;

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

	if (bid->cores >= bid->most)
		return 0;
	while (cores < bid->most && round_with(bid, cores, even_team) != cores)
		cores++;
	return cores;
}

static unsigned outweighed_by(Portion portion)
{
	unsigned ratio = portion.weight ? portion.heaviest / portion.weight : UINT_MAX;

	return portion.heaviest && ratio >= OUTWEIGHING_RATIO ? ratio : 0;
}

static Portion portion_of(const Bid *bid)
{
	return (Portion){ bid->weight, bid->cores, bid->users_first->users_heaviest };
}

/*
 * The fill level at which a portion gets `more` cores, in half cores. It is the middle of the step,
 * so that shares round to the nearest size. A first core has level 0, unless the portion is
 * outweighed: then the whole step counts.
 */
static uint64_t level(Portion portion, unsigned more)
{
	if (portion.cores == 0)
		return outweighed_by(portion) ? 2 * more : 0;
	return 2 * portion.cores + more;
}

static Urgency urgency(const Bid *bid)
{
	if (bid->holds_floor && bid->cores < bid->floor)
		return URGENCY_FLOOR;
	if (bid->weight == 0)
		return URGENCY_NONE;
	return bid->cores < bid->knee ? URGENCY_USUAL : URGENCY_PAST_KNEE;
}

static bool comes_before(const Bid *a, const Bid *b)
{
	bool one_user = a->users_first == b->users_first;
	Portion of_a = one_user ? portion_of(a) : a->users_first->users;
	Portion of_b = one_user ? portion_of(b) : b->users_first->users;
	Urgency most = MAX(urgency(a), urgency(b)), least = MIN(urgency(a), urgency(b));

	if (least == URGENCY_FLOOR)
		return a < b;
	/* A job gives up no core past its knee to one that is outweighed. */
	if (most != least &&
	    (most == URGENCY_FLOOR || least == URGENCY_NONE || !a->outweighed == !b->outweighed))
		return urgency(a) > urgency(b);
	return level(of_a, a->next - a->cores) * MAX(of_b.weight, 1U) <
	       level(of_b, b->next - b->cores) * MAX(of_a.weight, 1U);
}

static void find_users(Bid *bids, size_t count)
{
	unsigned heaviest = 0, second = 0; /* of the other users than `top` */
	const Bid *top = NULL;

	ARRAY_FOREACH(bid, bids, count) {
		Bid *first = bids;

		while (first->user != bid->user)
			first++;
		bid->users_first = first;
		bid->users = (Portion){};
		bid->users_heaviest = bid->cores = 0;
		bid->next = next_size(bid);
		first->users_heaviest = MAX(first->users_heaviest, bid->weight);
		if (bid->weight_among_users > heaviest) {
			heaviest = bid->weight_among_users;
			top = first;
		}
	}
	ARRAY_FOREACH(bid, bids, count)
		if (bid->users_first != top)
			second = MAX(second, bid->weight_among_users);
	ARRAY_FOREACH(bid, bids, count) {
		bid->users.heaviest = heaviest;
		bid->outweighed = MAX(
			outweighed_by(portion_of(bid)),
			outweighed_by((Portion){ bid->weight_among_users, 0,
						 bid->users_first == top ? second : heaviest }));
	}
}

static bool leads(const Bid *a, const Bid *b)
{
	return a->weight != b->weight ? a->weight > b->weight
				      : a->weight_among_users > b->weight_among_users;
}

static Bid *next_bid(Bid *bids, size_t count)
{
	Bid *next = NULL;

	ARRAY_FOREACH(bid, bids, count) {
		Bid *user = bid->users_first;

		bid->users_leader = bid->users_best = NULL;
		if (!bid->next)
			continue;
		if (!user->users_best || comes_before(bid, user->users_best))
			user->users_best = bid;
		if (!user->users_leader || leads(bid, user->users_leader))
			user->users_leader = bid;
		user->users.weight = user->users_leader->weight_among_users;
	}
	ARRAY_FOREACH(bid, bids, count)
		if (bid->users_best && (!next || comes_before(bid->users_best, next)))
			next = bid->users_best;
	return next;
}

void fill(Bid *bids, size_t count, TakeCores take, void *userdata)
{
	find_users(bids, count);
	for (Bid *bid; (bid = next_bid(bids, count));) {
		unsigned more = bid->next - bid->cores;

		if (!take(bid, more, userdata)) {
			bid->next = 0;
			continue;
		}
		bid->cores += more;
		bid->users_first->users.cores += more;
		bid->next = next_size(bid);
	}
}
