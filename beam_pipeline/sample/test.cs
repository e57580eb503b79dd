Turista s červeným batohem hledá ztracené klíče v parku, zatímco ostatní obědvají.
Babička čeká na kamaráda pod vysokým stromem.
Chlapec v modré čepici kreslí černého koně, zatímco ostatní obědvají.
Starý muž hledá ztracené klíče na dřevěné lavičce.
Voda v rybníku je ještě studená.
Učitelka pije horký čaj.
Unavený student kreslí černého koně před školou, protože autobus má zpoždění.
Učitelka studuje mapu u řeky.
Můj bratr zpívá veselou píseň pod vysokým stromem, protože autobus má zpoždění.
Malá holčička jí zelené jablko na nádraží.
Turista s červeným batohem jí zelené jablko v parku.
Unavený student píše dlouhý dopis v parku.
Chlapec v modré čepici kreslí černého koně na nádraží.
Babička krmí holuby na dřevěné lavičce, zatímco ostatní obědvají.
Nová kolegyně jí zelené jablko pod vysokým stromem, zatímco ostatní obědvají.
Bouřka porazila několik stromů.
Učitelka poslouchá rádio na nádraží, zatímco ostatní obědvají.
Pekař vstává ve čtyři ráno.
Mladá žena zpívá veselou píseň, protože autobus má zpoždění.
Babička poslouchá rádio v parku.
Náš soused čeká na kamaráda na zahradě.
Unavený student pije horký čaj na zahradě.
Nová kolegyně jí zelené jablko u řeky.
Klíče jsou na kuchyňském stole.
Pošťák čte tlustou knihu na dřevěné lavičce.
Babička čte tlustou knihu na nádraží, zatímco ostatní obědvají.
Prodali byt a přestěhovali se na venkov.
Vlak do Brna odjíždí v sedm.
Malá holčička čte tlustou knihu na nádraží.
Učitelka krmí holuby na dřevěné lavičce.
