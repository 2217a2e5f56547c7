// Properties of Credits and of the TicketTable, each on its own.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <vector>

#include "src/protocol/credits.h"
#include "src/protocol/ticket_table.h"
#include "tests/protocol/choices.h"

namespace darpc::internal::harness {
namespace {

// Two sides that obey their Credits, and the slots between them. A move that is not possible at the
// time does nothing, and returns false.
class CreditModel {
 public:
  explicit CreditModel(std::array<int, 2> most_slots)
      : sides_{Player{Credits(most_slots[1]), most_slots[0] - kMinReceiveSlots},
               Player{Credits(most_slots[0]), most_slots[1] - kMinReceiveSlots}} {}

  void Want(int side) { ++sides_[side].unsent; }
  int unsent() const { return sides_[0].unsent + sides_[1].unsent; }

  void Grow(int side) {
    if (sides_[side].spare == 0) return;
    --sides_[side].spare;
    ++sides_[side].unposted;
  }

  bool Repost(int side) {
    Player& player = sides_[side];
    player.credits.Owe(player.unposted);
    player.posted += player.unposted;
    return std::exchange(player.unposted, 0) > 0;
  }

  bool Send(int side) {
    Player& player = sides_[side];
    Player& peer = sides_[1 - side];
    if (player.unsent > 0 && player.credits.CanSend()) {
      --player.unsent;
    } else if (!player.credits.MustSend()) {
      return false;
    }
    RC_ASSERT(peer.posted > 0);
    --peer.posted;
    peer.arriving.push_back(player.credits.Spend());
    return true;
  }

  bool Receive(int side) {
    Player& player = sides_[side];
    if (player.arriving.empty()) return false;
    RC_ASSERT(player.credits.Receive(player.arriving.front()) == Credits::Verdict::kValid);
    player.arriving.pop_front();
    ++player.unposted;
    return true;
  }

 private:
  struct Player {
    Credits credits;
    int spare;
    int posted = kMinReceiveSlots;
    int unposted = 0;
    int unsent = 0;
    std::deque<int> arriving = {};  // The credits in each slot.
  };

  std::array<Player, 2> sides_;
};

RC_GTEST_PROP(CreditsProperty, AnyInterleavingSendsAllIntoPostedSlotsAndGoesQuiet, ()) {
  CreditModel model({AnyOf({3, 3, 4, 8}), AnyOf({3, 3, 4, 8})});
  for (const int move : Moves(/*kinds=*/2 * 8)) {
    const int side = move % 2;
    switch (move / 2) {
      case 0:
      case 1:
        model.Want(side);
        break;
      case 2:
        model.Grow(side);
        break;
      case 3:
        model.Repost(side);
        break;
      case 4:
      case 5:
        model.Send(side);
        break;
      default:
        model.Receive(side);
    }
  }

  // Beyond the slots in transit, each wanted slot may need a few more that return credits.
  int rounds_left = 20 + 4 * model.unsent();
  for (bool moved = true; std::exchange(moved, false);) {
    RC_ASSERT(rounds_left > 0);
    --rounds_left;
    for (const int side : {0, 1}) {
      moved |= model.Receive(side);
      moved |= model.Repost(side);
      moved |= model.Send(side);
    }
  }
  RC_ASSERT(model.unsent() == 0);
}

RC_GTEST_PROP(TicketsProperty, TicketsNeverRepeatAndAreReleasedOnlyWhileLive, ()) {
  struct Issued {
    Ticket ticket;
    bool live = true;
  };
  TicketTable<Issued> tickets;
  std::deque<Issued> history;
  size_t most_live = 0;

  for (const int move : Moves(/*kinds=*/1000)) {
    const int kind = move % 10;
    if (kind < 4 || history.empty()) {
      const uint64_t last = history.empty() ? 0 : history.back().ticket.generation();
      Issued& issued = history.emplace_back();
      issued.ticket = tickets.Issue(issued);
      most_live = std::max(most_live, tickets.size());
      RC_ASSERT(issued.ticket.generation() > last);
      RC_ASSERT(issued.ticket.index() < most_live);
      continue;
    }
    Issued& picked = history[move / 10 % history.size()];
    const uint64_t generation = picked.ticket.generation();
    if (kind < 8) {
      Issued* const expected = std::exchange(picked.live, false) ? &picked : nullptr;
      RC_ASSERT(tickets.Release(picked.ticket) == expected);
    } else if (kind == 8) {
      RC_ASSERT(!tickets.Release(Ticket(picked.ticket.index() + 1, generation)));
    } else {
      std::set<Issued*> expected;
      for (Issued& issued : history) {
        if (issued.ticket.generation() > generation && std::exchange(issued.live, false)) {
          expected.insert(&issued);
        }
      }
      RC_ASSERT(std::ranges::is_permutation(tickets.ReleaseAfter(generation), expected));
    }
    RC_ASSERT(std::ssize(tickets) == std::ranges::count_if(history, &Issued::live));
  }
}

}  // namespace
}  // namespace darpc::internal::harness
