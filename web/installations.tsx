import type { ReactNode } from "react";
import { describeInstallation, type InstallationSummary } from "../src/model/status/status.ts";
import { Listing } from "./listing.tsx";
import { Message } from "./notices.tsx";
import { Badge } from "./tone.tsx";

export function Installations({ installations }: { installations: readonly InstallationSummary[] }): ReactNode {
  const isWell = ({ health }: InstallationSummary): number => Number(health === "healthy");
  return (
    <section className="panel installations" aria-label="Add-ons and charts">
      <h2>Add-ons and charts</h2>
      <Listing
        noun="add-ons and charts"
        headings={["Name", "Health", "What", "Addresses"]}
        page={10}
        items={installations.toSorted((a, b) => isWell(a) - isWell(b))}
        textOf={({ name, health, namespace, addresses }) => [name, health, namespace, ...addresses].join(" ")}
        row={(installation) => (
          <tr key={`${installation.kind} ${installation.name}`}>
            <td>{installation.name}</td>
            <td className="prose">
              <Badge state={installation.health} /> {!isWell(installation) && <Message text={installation.message} />}
            </td>
            <td className="quiet">{describeInstallation(installation)}</td>
            <td>
              {installation.addresses.map((address) => (
                <div key={address}>{address}</div>
              ))}
            </td>
          </tr>
        )}
      />
    </section>
  );
}
