// The command discard.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "services/namenode/cli/commands.h"
#include "services/namenode/cli/format.h"
#include "services/namenode/cli/inventory.h"
#include "services/namenode/cli/json.h"
#include "services/namenode/common/path.h"

namespace namenode::commands {
namespace {

using Datanodes = std::vector<Datanode>;

constexpr absl::Duration kPollInterval = absl::Milliseconds(20);

bool HasDiverged(const Datanode& datanode) { return datanode.divergence() != DIVERGENCE_NONE; }

// Returns the datanodes that a discard would change, among `names` or, if it is empty, among all.
absl::StatusOr<Datanodes> Choose(const Usage& usage, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto has_name = [&](const Datanode& datanode) { return AnswersTo(datanode, name); };
    if (std::ranges::none_of(usage.datanodes(), has_name)) {
      return NoSuchDatanodeError(name);
    }
  }
  Datanodes chosen;
  for (const Datanode& datanode : usage.datanodes()) {
    const auto is_its = [&](const std::string& name) { return AnswersTo(datanode, name); };
    if (!names.empty() && std::ranges::none_of(names, is_its)) continue;
    if (HasDiverged(datanode) || datanode.has_discardable()) chosen.push_back(datanode);
  }
  return chosen;
}

Amount TotalOf(const Datanodes& datanodes) {
  Amount total;
  for (const Datanode& datanode : datanodes) {
    total.set_blocks(total.blocks() + datanode.discardable().blocks());
    total.set_bytes(total.bytes() + datanode.discardable().bytes());
  }
  return total;
}

const char* KeepReason(const Datanode& datanode) {
  if (datanode.divergence() == DIVERGENCE_NAMESPACE) return "has blocks of another namespace";
  if (!datanode.has_discardable()) return "has worked for another copy of this store";
  if (HasDiverged(datanode))
    return "has seen changes that this store lacks, as an older copy would";
  return "has blocks that no file has";
}

void PrintPlan(const Datanodes& datanodes) {
  const auto print_row = [](const Amount& amount, const std::string& text) {
    absl::PrintF("%9d %10s  %s\n", amount.blocks(), FormatBytes(amount), text);
  };
  absl::PrintF("   BLOCKS       SIZE  TO DISCARD\n");
  for (const Datanode& datanode : datanodes) {
    print_row(datanode.discardable(), DatanodeName(datanode) + " " + KeepReason(datanode));
  }
  print_row(TotalOf(datanodes), "in all");
  std::fflush(stdout);
}

void PrintJson(const Datanodes& datanodes, bool discarded) {
  std::vector<JsonObject> each;
  for (const Datanode& datanode : datanodes) {
    JsonObject& json = each.emplace_back();
    json.Text("id", FormatId(datanode.id())).Text("address", datanode.address());
    json.Text("divergence", DivergenceName(datanode.divergence()));
    json.Number("blocks", datanode.discardable().blocks());
    json.Number("bytes", datanode.discardable().bytes());
  }
  const Amount total = TotalOf(datanodes);
  JsonObject json;
  json.Number("blocks", total.blocks()).Number("bytes", total.bytes());
  json.Flag("discarded", discarded).Array("datanodes", each).Print();
}

// Only a person at a terminal is asked, so that no script confirms by accident.
absl::Status AskToConfirm(const Session& session, const Amount& total) {
  if (session.json() || isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) {
    return absl::FailedPreconditionError("nothing was discarded; to confirm, give --yes");
  }
  absl::PrintF("Any other copy of the NameNode's store loses these %s. Type yes to go on: ",
               total.blocks() > 0 ? "blocks" : "datanodes");
  std::fflush(stdout);
  std::string answer;
  std::getline(std::cin, answer);
  return answer == "yes" ? absl::OkStatus() : absl::CancelledError("nothing was discarded");
}

// Waits until the datanode is in service without the discarded blocks, as long as it makes
// progress.
absl::Status AwaitDiscarded(const Client& client, const Datanode& before) {
  uint64_t fewest_left = UINT64_MAX;
  absl::Time deadline = absl::Now() + client.call_options().timeout;
  for (; absl::Now() < deadline; absl::SleepFor(kPollInterval)) {
    const absl::StatusOr<Usage> usage = client.GetUsage().Get();
    if (!usage.ok()) return usage.status();
    const auto now = std::ranges::find(usage->datanodes(), before.id(), &Datanode::id);
    if (now == usage->datanodes().end()) continue;
    if (now->live() && now->discarding() == 0 && !now->has_discardable()) return absl::OkStatus();
    if (now->discarding() < fewest_left) {
      fewest_left = now->discarding();
      deadline = absl::Now() + client.call_options().timeout;
    }
  }
  return absl::DeadlineExceededError("the datanode " + DatanodeName(before) +
                                     " has not finished; run darpc-fs discard again");
}

void DiscardOn(Session& session, const Usage& usage, const Datanodes& datanodes) {
  Datanodes told;
  for (const Datanode& datanode : datanodes) {
    if (session.Check(session.client().Discard(usage, datanode).Get())) told.push_back(datanode);
  }
  for (const Datanode& datanode : told) session.Check(AwaitDiscarded(session.client(), datanode));
}

}  // namespace

void Discard(Session& session, const std::vector<std::string>& names, const Flags& flags) {
  const absl::StatusOr<Usage> usage = session.client().GetUsage().Get();
  if (!session.Check(usage.status())) return;
  const absl::StatusOr<Datanodes> chosen = Choose(*usage, names);
  if (!session.Check(chosen.status())) return;

  if (!chosen->empty()) {
    if (!session.json()) PrintPlan(*chosen);
    if (flags.confirmed || session.Check(AskToConfirm(session, TotalOf(*chosen))))
      DiscardOn(session, *usage, *chosen);
  }
  const bool discarded = !chosen->empty() && session.errors() == 0;
  if (session.json()) return PrintJson(*chosen, discarded);
  if (chosen->empty()) std::puts("there is nothing to discard");
  if (discarded) std::puts("discarded");
}

}  // namespace namenode::commands
