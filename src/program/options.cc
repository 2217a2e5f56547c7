// The options that programs share.

#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "src/program/cores.h"
#include "src/program/key_file.h"
#include "src/program/printable.h"
#include "src/program/program.h"
#include "src/program/units.h"

namespace darpc::program {
namespace {

constexpr std::array<std::pair<std::string_view, Polling>, 3> kPollingModes = {{
    {"busy", Polling::kBusy},
    {"blocking", Polling::kBlocking},
    {"adaptive", Polling::kAdaptive},
}};

absl::StatusOr<Polling> ParsePolling(const std::string& text) {
  for (const auto& [name, mode] : kPollingModes) {
    if (name == absl::AsciiStrToLower(text)) return mode;
  }
  return absl::InvalidArgumentError(Quoted(text) + " is not busy, blocking or adaptive");
}

// Also accepts the forms that config files use: "0, 2-3" or "[0, 1]".
absl::StatusOr<std::vector<int>> ParseSpacedCores(std::string list) {
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  std::vector<std::string> ranges = absl::StrSplit(list, ',');
  for (std::string& range : ranges) absl::StripAsciiWhitespace(&range);
  return ParseCores(absl::StrJoin(ranges, ","));
}

absl::StatusOr<Key> ReadFirstKey(const std::string& path) {
  const absl::StatusOr<std::vector<Key>> keys = ReadKeyFile(path);
  if (!keys.ok()) return keys.status();
  return keys->front();
}

// `parse` takes the option's text and returns a StatusOr of what `target` can hold.
template <typename Target, typename Parser>
CLI::Option* AddParsedOption(CLI::App& app, const std::string& name, Target& target, Parser parse,
                             const std::string& description) {
  const auto store = [name, &target, parse](const std::string& text) {
    auto parsed = parse(text);
    if (!parsed.ok()) throw CLI::ValidationError(name, std::string(parsed.status().message()));
    target = *std::move(parsed);
  };
  return app.add_option_function<std::string>(name, store, description);
}

template <typename Integer>
CLI::Option* AddSize(CLI::App& app, const std::string& name, Integer& bytes,
                     const std::string& description) {
  const auto to_bytes = [](const std::string& text) {
    const absl::StatusOr<uint64_t> size = ParseSize(text);
    if (!size.ok()) throw CLI::ValidationError(std::string(size.status().message()));
    if (!std::in_range<Integer>(*size)) {
      throw CLI::ValidationError(absl::StrCat(Quoted(text), " is more than ",
                                              std::numeric_limits<Integer>::max(), " bytes"));
    }
    return std::to_string(*size);
  };
  return app.add_option(name, bytes, description)
      ->transform(to_bytes)
      ->type_name("SIZE")
      ->default_str(ExactSize(bytes));
}

}  // namespace

void AddServerOptions(CLI::App& app, ServerSettings& settings) {
  app.add_option(
         "--listen", settings.listen,
         "HOST:PORT for every transport; or put rdma://, shm:// or tcp:// first. Port 0 picks one")
      ->type_name("ADDRESS")
      ->capture_default_str();
  AddCoresOption(app, settings.options.cores);
  AddPollingOption(app, settings.options.poll.mode);
  AddParsedOption(
      app, "--key-file", settings.options.keys, ReadKeyFile,
      "Serve only clients that have one of these keys: a line of SECRET or NAME: SECRET "
      "for each")
      ->type_name("FILE");
  app.add_flag("--allow-anonymous", settings.allow_anonymous,
               "Listen beyond loopback even without --key-file");
  AddTrustOption(app, settings.options.link.trust_peers);
  app.add_flag("--reserved-huge-pages", settings.reserved_huge_pages,
               "Let buffers take the huge pages that vm.nr_hugepages has reserved");
  app.add_option("--metrics", settings.metrics, "Serve statistics for Prometheus, at /metrics")
      ->type_name("HOST:PORT");
}

CLI::Option* AddKeyOption(CLI::App& app, std::optional<Key>& key) {
  return AddParsedOption(app, "--key-file", key, ReadFirstKey,
                         "Prove the first key of this file to the server")
      ->type_name("FILE");
}

CLI::Option* AddTrustOption(CLI::App& app, bool& trust_peers) {
  return app.add_flag("--trust-peers", trust_peers,
                      "On rdma, move bulk data with no copy on any device. Peers can then reach "
                      "memory that they were not given");
}

CLI::Option* AddCoresOption(CLI::App& app, std::vector<int>& cores) {
  return AddParsedOption(app, "--cores", cores, ParseSpacedCores,
                         "Pin one thread to each of these CPUs, such as 0,2-3")
      ->type_name("LIST");
}

CLI::Option* AddPollingOption(CLI::App& app, Polling& mode) {
  CLI::Option* const option =
      AddParsedOption(app, "--polling", mode, ParsePolling,
                      "How to wait: busy (spin), blocking (sleep) or adaptive (spin, then sleep)");
  for (const auto& [name, value] : kPollingModes) {
    if (value == mode) option->default_str(std::string(name));
  }
  return option->type_name("MODE");
}

CLI::Option* AddSizeOption(CLI::App& app, const std::string& name, uint64_t& bytes,
                           const std::string& description) {
  return AddSize(app, name, bytes, description);
}

CLI::Option* AddSizeOption(CLI::App& app, const std::string& name, int& bytes,
                           const std::string& description) {
  return AddSize(app, name, bytes, description);
}

CLI::Option* AddDurationOption(CLI::App& app, const std::string& name, absl::Duration& duration,
                               const std::string& description) {
  return AddParsedOption(app, name, duration, program::ParseDuration, description)
      ->type_name("DURATION")
      ->default_str(absl::FormatDuration(duration));
}

}  // namespace darpc::program
