// The options that programs share.

#include <algorithm>
#include <array>
#include <limits>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "src/program/cpu_list.h"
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

absl::StatusOr<std::string> ReadFirstToken(const std::string& path) {
  const absl::StatusOr<Key> token = ReadFirstKey(path);
  if (!token.ok()) return token.status();
  return token->secret;
}

absl::StatusOr<std::vector<Transport>> ParseTransports(const std::string& list) {
  constexpr std::array kAll = {Transport::kShm, Transport::kRdma, Transport::kTcp};
  std::vector<Transport> transports;
  for (const absl::string_view piece : absl::StrSplit(list, ',')) {
    const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(piece));
    const auto* const found = std::ranges::find(kAll, name, TransportName);
    if (found == kAll.end())
      return absl::InvalidArgumentError(Quoted(name) + " is not rdma, shm or tcp");
    transports.push_back(*found);
  }
  return transports;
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

void AddTransportsOption(CLI::App& app, std::vector<Transport>& transports) {
  AddParsedOption(app, "--transports", transports, ParseTransports,
                  "Use only these, such as rdma,tcp. The default is all, or only tcp under TLS")
      ->type_name("LIST");
}

template <typename Tls>
Tls& SwitchedOn(std::optional<Tls>& tls) {
  return tls.has_value() ? *tls : tls.emplace();
}

// Each such option switches TLS on. An empty value, as from an unset variable, is an error, because
// it would silently weaken the checks.
template <typename Tls>
CLI::Option* AddTlsOption(CLI::App& app, const std::string& name, std::optional<Tls>& tls,
                          std::string Tls::* field, const std::string& description) {
  const auto store = [name, &tls, field](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(name, "it must not be empty");
    SwitchedOn(tls).*field = text;
  };
  return app.add_option_function<std::string>(name, store, description)->type_name("FILE");
}

template <typename Tls>
void AddIdentityOptions(CLI::App& app, std::optional<Tls>& tls) {
  CLI::Option* const certificate =
      AddTlsOption(app, "--tls-cert", tls, &Tls::certificate_file,
                   "Use TLS, and show this certificate. New connections see changes to the file");
  CLI::Option* const key =
      AddTlsOption(app, "--tls-key", tls, &Tls::private_key_file, "The private key of --tls-cert");
  certificate->needs(key);
  key->needs(certificate);
}

void AddServerTlsOptions(CLI::App& app, ServerOptions& options) {
  AddIdentityOptions(app, options.tls);
  AddTlsOption(app, "--tls-client-ca", options.tls, &ServerTls::client_ca_file,
               "Serve tcp only to clients with a certificate from these authorities")
      ->needs("--tls-cert");
  app.add_flag_callback(
         "--tls-client-optional",
         [&tls = options.tls] { SwitchedOn(tls).client_certificate_optional = true; },
         "Let a client without a certificate connect, and show a key or token if there are any")
      ->needs("--tls-client-ca");
  AddParsedOption(app, "--token-file", options.tokens, ReadKeyFile,
                  "Serve gRPC clients that send one of these bearer tokens, written like keys")
      ->type_name("FILE")
      ->needs("--tls-cert");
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
         "HOST:PORT for every transport; or put rdma://, shm://, tcp:// or grpc:// first. Port 0 "
         "picks one")
      ->type_name("ADDRESS")
      ->capture_default_str();
  AddTransportsOption(app, settings.options.transports);
  AddCoresOption(app, settings.options.cores);
  AddPollingOption(app, settings.options.poll.mode);
  AddParsedOption(
      app, "--key-file", settings.options.keys, ReadKeyFile,
      "Serve only clients that have one of these keys: a line of SECRET or NAME: SECRET "
      "for each")
      ->type_name("FILE");
  app.add_flag("--allow-anonymous", settings.allow_anonymous,
               "Listen beyond loopback even if clients need no key, token or certificate");
  AddServerTlsOptions(app, settings.options);
  app.add_flag_callback(
      "--no-grpc", [&settings] { settings.options.grpc = false; },
      "Take no gRPC clients on the tcp port");
  app.add_option("--health-listen", settings.options.health_address,
                 "Serve grpc.health.v1 and nothing else there, to anybody and without TLS")
      ->type_name("HOST:PORT");
  AddRdmaOptions(app, settings.options.link);
  app.add_flag("--reserved-huge-pages", settings.reserved_huge_pages,
               "Let buffers take the huge pages that vm.nr_hugepages has reserved");
  app.add_option("--metrics", settings.metrics, "Serve statistics for Prometheus, at /metrics")
      ->type_name("HOST:PORT");
}

void AddSecurityOptions(CLI::App& app, ChannelOptions& channel) {
  AddParsedOption(app, "--key-file", channel.key, ReadFirstKey,
                  "Prove the first key of this file to the server")
      ->type_name("FILE");
  AddParsedOption(app, "--token-file", channel.token, ReadFirstToken,
                  "Send the first bearer token of this file to a grpc:// address, under TLS")
      ->type_name("FILE");
  AddTransportsOption(app, channel.transports);
  app.add_flag_callback(
      "--tls", [&tls = channel.tls] { SwitchedOn(tls); },
      "Use TLS, as any other --tls- option does too");
  AddServerVerificationOptions(app, channel.tls);
  AddIdentityOptions(app, channel.tls);
}

void AddServerVerificationOptions(CLI::App& app, std::optional<ClientTls>& tls) {
  AddTlsOption(app, "--tls-ca", tls, &ClientTls::ca_file,
               "Trust these authorities for a server's certificate, and not the system's");
  AddTlsOption(app, "--tls-server-name", tls, &ClientTls::server_name,
               "Expect this name in a server's certificate, and not the address's host")
      ->type_name("NAME");
}

CLI::Option* AddTrafficClassOption(CLI::App& app, std::optional<int>& traffic_class) {
  return app
      .add_option_function<int>(
          "--traffic-class", [&traffic_class](int value) { traffic_class = value; },
          "On RoCE, the IP traffic class of the connections that it opens: DSCP times 4, plus ECN")
      ->type_name("N")
      ->check(CLI::Range(0, 255));
}

void AddRdmaOptions(CLI::App& app, LinkOptions& link) {
  AddTrafficClassOption(app, link.traffic_class);
  app.add_flag("--trust-peers", link.trust_peers,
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
