#include "follow/moment.h"

static bool is_neighbour(const Seat *own, const Seat *other)
{
	if (other->parent != own->parent || other->weight == 0)
		return false;
	return own->weight == 0 ? other->lends : !own->firm && !other->firm;
}

void roster_narrow(Roster *roster, uint32_t seat)
{
	Seat *seats = roster->seats, own;
	size_t count = roster->count, index = 0;

	while (index < count && seats[index].number != seat)
		index++;
	roster->count = index < count;
	if (index == count)
		return;
	own = seats[index];
	memmove(seats + 1, seats, index * sizeof(*seats));
	seats[0] = own;
	ARRAY_FOREACH(other, seats + 1, count - 1) {
		int common = MIN(other->last, own.last) - MAX(other->first, own.first) + 1;

		if (!is_neighbour(&own, other) || common <= 0)
			continue;
		other->takes = MIN(other->takes, common);
		seats[roster->count++] = *other;
	}
}

static bool works(const Seat *seat, const Claims *claims)
{
	if (seat->presence == PRESENCE_STEADY || seat->presence == PRESENCE_ABSENT)
		return seat->presence == PRESENCE_STEADY;
	return claims->incomplete || claims_have(claims, seat->number);
}

static Bid bid_of(const Seat *seat, unsigned most)
{
	return (Bid){ .user = seat->user,
		      .weight = seat->weight,
		      .weight_among_users = seat->weight_among_users,
		      .floor = MIN(seat->share, most),
		      .holds_floor = true,
		      .knee = seat->knee,
		      .most = most,
		      .step = seat->step,
		      .spare = seat->spare };
}

static bool take(const Bid *bid, unsigned count, void *userdata)
{
	unsigned *left = userdata;

	if (count > *left)
		return false;
	*left -= count;
	return true;
}

Moment moment_of(const Roster *roster, const Claims *claims)
{
	/* Not on the stack, since a runtime's threads may have small ones. */
	static Bid bids[SEATS_MAX];
	const Seat *own = roster->seats;
	unsigned reach = own->reach - MIN(own->lost, own->reach), left = reach, cores;
	Spinning spinning = own->apart ? SPINNING_FREE : SPINNING_BRIEF;
	size_t count = 0, place = 0;

	ARRAY_FOREACH(other, own + 1, roster->count - 1) {
		if (other->presence == PRESENCE_BURSTS &&
		    other->weight * OUTWEIGHING_RATIO > own->weight)
			spinning = SPINNING_BOUND;
		if (!works(other, claims))
			continue;
		bids[count++] = bid_of(other, other->takes);
		place += other->number < own->number;
	}
	if (count == 0 && !own->lost)
		return (Moment){ .spinning = spinning };
	/* All jobs must break ties alike, or two would each take the odd cores. */
	memmove(bids + place + 1, bids + place, (count - place) * sizeof(*bids));
	bids[place] = bid_of(own, own->reach);
	fill(bids, count + 1, take, &left);
	cores = MAX(bid_round(&bids[place], bids[place].cores), own->share);
	if (cores == 0 && bids[place].outweighed)
		return (Moment){ 1, SPINNING_BOUND, MIN(bids[place].outweighed, UINT8_MAX) };
	cores -= MIN(own->spare, cores);
	return (Moment){ MAX(cores, 1U) * own->siblings, spinning };
}
